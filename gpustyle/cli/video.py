"""The `video` command."""

import argparse
import time

from gpustyle.bundled import DEFAULT
from gpustyle.cli.cluster_flags import add_cluster_flags
from gpustyle.cli.flags import add_config, add_settings, given_settings
from gpustyle.cli.startup import load_torch
from gpustyle.cli.terminal import counted, progress_bar, say
from gpustyle.cluster import check_cluster
from gpustyle.settings.file import read_settings
from gpustyle.settings.video import VideoSettings


def add_commands(commands: argparse._SubParsersAction) -> None:
    summary = "Repaint a video, with strokes that move with the scene."
    usage = "%(prog)s CLIP [PAINTING ...] -o OUT [--keyframe FRAME IMAGE ...] [settings]"
    parser = commands.add_parser("video", help=summary, description=summary, usage=usage)
    parser.add_argument("clip", metavar="CLIP", help="An MP4, MOV, WebM or GIF, or a folder of frames.")
    about = f"A file, or a name from `gpustyle paintings`. Several act as one style. By default, {DEFAULT.name}."
    # With nargs="*", a file given after a flag would be refused.
    parser.add_argument("paintings", nargs="+", default=[], metavar="PAINTING", help=about).required = False
    about = "A file that ends in .mp4, .mov, .webm or .gif, or a folder for PNG frames."
    parser.add_argument("-o", "--output", required=True, metavar="OUT", help=about)
    add_config(parser)
    add_settings(parser, VideoSettings)
    add_cluster_flags(parser)
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    started, values = time.perf_counter(), given_settings(arguments, VideoSettings)
    if arguments.config:
        values = read_settings(arguments.config, VideoSettings, values)
    VideoSettings.resolve(**values)
    check_cluster(arguments.workers, arguments.scheduler)

    load_torch()
    from gpustyle.video.api import paint_video

    cluster = {"workers": arguments.workers, "scheduler": arguments.scheduler}
    try:
        with progress_bar() as bar:
            video = paint_video(
                arguments.clip, arguments.paintings, output=arguments.output, progress=bar, **cluster, **values
            )
    except KeyboardInterrupt:
        say("gpustyle: run the same command again to carry on")
        raise
    resumed = f" ({video.resumed:,} from an earlier run)" * bool(video.resumed)
    say(
        f"{video.path}: {video.width} x {video.height}, {counted(video.frames, 'frame')}{resumed} in "
        f"{counted(len(video.shots), 'shot')}, painted on {video.painted_on} in {time.perf_counter() - started:.1f} s"
    )
