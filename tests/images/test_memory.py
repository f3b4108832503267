import re

import pytest
import torch

from gpustyle import GpustyleError, memory
from gpustyle.memory import Budget, container_headroom, peak_bytes
from gpustyle.settings.common import parse_memory


def test_a_refusal_names_a_figure_that_works(device):
    with pytest.raises(GpustyleError, match="memory is 100MB") as refusal:
        Budget(100_000_000, device).require(10**8, 10**9)
    enough = parse_memory(re.search(r"--memory (\S+)", str(refusal.value))[1])
    Budget(enough, device).require(10**8, 10**9)
    with pytest.raises(GpustyleError):
        Budget(enough * 8 // 10, device).require(10**8, 10**9)


def test_the_default_heeds_a_container(monkeypatch):
    monkeypatch.setattr(memory, "container_headroom", lambda: [100_000_000])
    budget = Budget(None, torch.device("cpu"))
    assert budget.spare_host_bytes == pytest.approx(85_000_000, rel=0.05)
    with pytest.raises(GpustyleError, match="is free"):
        budget.require(200_000_000)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/jobs/one\n",
            {
                "jobs/one/memory.max": "max",
                "jobs/memory.max": "1000",
                "jobs/memory.current": "700",
                "jobs/memory.stat": "anon 500\nactive_file 50\ninactive_file 150\n",
            },
        ),
        (
            "5:cpu:/elsewhere\n4:memory:/docker/abc\n",
            {
                "memory/memory.limit_in_bytes": "1000",
                "memory/memory.usage_in_bytes": "700",
                "memory/memory.stat": "total_inactive_file 200\n",
            },
        ),
    ],
)
def test_control_groups_count_their_parents_and_not_their_file_cache(tmp_path, membership, files):
    for name, text in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert container_headroom(tmp_path / "membership", tmp_path) == [500]


def test_the_peak_covers_what_is_held(device):
    held = torch.ones(50_000_000, dtype=torch.uint8, device=device)
    assert held.nbytes <= peak_bytes(device) < 1000 * held.nbytes
