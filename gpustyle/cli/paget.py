"""`nonparaMRF_strong`: the strong method behind the command line of Paget's program."""

from collections.abc import Sequence
from pathlib import Path

from gpustyle.cli.flags import Parser, add_settings, given_settings
from gpustyle.cli.startup import tune_environment
from gpustyle.cli.synthesize import write_textures
from gpustyle.cli.terminal import one_line_errors
from gpustyle.settings.definition import settings_of
from gpustyle.settings.texture import TextureSettings


def main(argv: Sequence[str] | None = None) -> None:
    tune_environment()
    parser = Parser(
        prog="nonparaMRF_strong",
        usage="%(prog)s [-l N] [-n N] [-s] [-t N] [-i N] [-w X] [-c] [-x N] [-y N] [-m IMAGE] [-o OUT] [-h] SAMPLE",
        description="Grow a texture with Paget's strong Markov random field: gpustyle synthesize --method strong.",
    )
    parser.add_argument("sample", type=Path, metavar="SAMPLE")
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", help="By default, SAMPLE_strong.png beside it.")
    parser.add_argument("--save-map", type=Path, metavar="FILE", help="Store where each pixel came from.")
    others = {name for name, declared in settings_of(TextureSettings).items() if declared.method == "pyramid"}
    add_settings(parser, TextureSettings, omit={"method", *others})
    with one_line_errors(parser.prog):
        arguments = parser.parse_args(argv)
        sample, values = arguments.sample, given_settings(arguments, TextureSettings) | {"method": "strong"}
        output = arguments.output or sample.parent / f"{sample.stem}_strong.png"
        write_textures([sample], output, values, save_map=arguments.save_map)
