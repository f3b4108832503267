"""The budget that a refusal recommends, against what the process then really holds."""

import re
import subprocess
import sys

import pytest
import torch

from gpustyle.cli.stylize import SAMPLES
from gpustyle.images import write_image

COMMAND = """
import sys
from gpustyle.cli.main import main
main(sys.argv[1:])
import torch
from gpustyle.memory import peak_bytes
print(peak_bytes(torch.device("cpu")))
"""


@pytest.mark.parametrize(
    ("side", "flags"),
    [
        (2400, []),
        (600, ["--detail=1", "--stroke-size=0.25"]),
        (1400, ["--preset=paper"]),
        (120, ["--preset=paper", "--search=exact"]),
    ],
    ids=["default", "finest", "paper", "exact"],
)
def test_the_recommended_budget_holds_and_is_not_wasteful(tmp_path, side, flags):
    photo = tmp_path / "noise.png"  # which is all edges, and so needs the most
    write_image(torch.rand(3, side, side, generator=torch.Generator().manual_seed(0)).round(), photo)
    command = [sys.executable, "-c", COMMAND, "stylize", photo, SAMPLES / "starry_night.jpg", "--device=cpu", *flags]
    command += ["-o", tmp_path / "out.jpg", "--memory"]
    refusal = subprocess.run([*command, "100MB"], capture_output=True, text=True).stderr
    budget = int(re.search(r"it needs --memory (\d+)MB", refusal)[1])
    peak = int(subprocess.check_output([*command, f"{budget}MB"])) / 1e6
    assert 0.6 * budget < peak <= budget
