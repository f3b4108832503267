"""The `gpustyle` command."""

from collections.abc import Sequence

from gpustyle.cli import analogy, paintings, run, studio, stylize, synthesize, video
from gpustyle.cli.flags import Parser
from gpustyle.cli.startup import tune_environment
from gpustyle.cli.terminal import one_line_errors
from gpustyle.version import __version__


def main(argv: Sequence[str] | None = None) -> None:
    tune_environment()
    parser = Parser(prog="gpustyle", description="Repaint photos from a painting, and grow textures from a sample.")
    parser.add_argument("--version", action="version", version=f"gpustyle {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (stylize, video, studio, paintings, analogy, synthesize, run):
        module.add_commands(commands)
    with one_line_errors(parser.prog):
        arguments = parser.parse_args(argv)
        arguments.run(arguments)
