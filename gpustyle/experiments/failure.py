"""What the record of a failed run says. Reports get passed around, so it names no folder of this machine."""

import os
import re
from pathlib import Path

from gpustyle.errors import GpustyleError, memory_shortage
from gpustyle.experiments.run import Run
from gpustyle.memory import TooLittleMemory

# What a process keeps once it has done a run: the code of the solver, the scores and the encoders, and their threads.
KEPT_BETWEEN_RUNS = 200_000_000
# An absolute path, up to the punctuation after it, since a name may hold spaces.
_PATH = re.compile(r"""(?<![^\s'"(=])(?:[A-Za-z]:)?[\\/]+[^\s\\/](?:[^;:'"]|'\w)*""")


def describe_failure(error: Exception, run: Run, output_folder: Path) -> str:
    if isinstance(error, TooLittleMemory):  # the figure must do for the later runs too
        error = TooLittleMemory(error.problem, error.needed + KEPT_BETWEEN_RUNS)
    is_worded = isinstance(error, GpustyleError)
    message = str(error) if is_worded else memory_shortage(error) or f"{type(error).__name__}: {error}"
    for each in run.inputs:
        message = message.replace(str(each.path), each.name)
    message = message.replace(f"{output_folder}{os.sep}", "")
    return " ".join(_PATH.sub("...", message).split())
