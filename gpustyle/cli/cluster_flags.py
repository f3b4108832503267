"""The flags that send work to a Dask cluster."""

import argparse


def add_cluster_flags(parser: argparse.ArgumentParser) -> None:
    """Adds `workers` and `scheduler`, each None unless given."""
    where = parser.add_argument_group("many GPUs or machines (the cluster extra)").add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, metavar="N", help="Start N worker processes here, one for each GPU.")
    where.add_argument("--scheduler", metavar="ADDRESS", help="Use the Dask cluster at this address.")
