"""The last line of `stylize`: what was written, and which files were used as what."""

from collections.abc import Sequence
from pathlib import Path

import torch

from gpustyle.cli.jobs import Job
from gpustyle.cli.roles import Roles
from gpustyle.cli.terminal import counted, say, some_of
from gpustyle.devices import describe_device


def say_summary(
    roles: Roles, written: Sequence[Job], skipped: int, failed: Sequence[Path], device: torch.device, seconds: float
) -> None:
    line = f"{roles.output}: nothing painted"
    if written:
        sources = roles.describe(sorted({job.photo for job in written}))
        line = f"{_outputs(roles, written)}, painted on {describe_device(device)} in {seconds:.1f} s, from {sources}"
    if roles.is_folder and (replaced := sum(job.replaces for job in written)):
        line += f"; {counted(replaced, 'earlier output')} replaced"
    if skipped:
        line += f"; {counted(skipped, 'output')} there already"
    if failed:
        line += f"; {counted(len(failed), 'photo')} failed: {some_of(failed)}"
    say(line)


def say_how_far(written: Sequence[Job], jobs: Sequence[Job]) -> None:
    """After Ctrl-C."""
    if not written:
        return
    finished = {job.output for job in written}
    # Outputs of an earlier command would be skipped too, though they may have other settings.
    can_resume = not any(job.replaces for job in jobs if job.output not in finished)
    advice = "; to paint the rest, add --skip-existing" * can_resume
    say(f"gpustyle: {len(written):,} of {counted(len(jobs), 'picture')} finished{advice}")


def _outputs(roles: Roles, written: Sequence[Job]) -> str:
    height, width = written[0].size
    if roles.is_folder and len(written) > 1:
        return f"{roles.output}: {counted(len(written), 'picture')}"
    return f"{some_of(sorted(job.output for job in written))}: {width} x {height}"
