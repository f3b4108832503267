"""`gpustyle run` as a user meets it, on tiny pictures."""

import csv
import hashlib
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from PIL import Image

import gpustyle
from gpustyle.cli.main import main
from gpustyle.experiments import pipeline
from gpustyle.experiments.config import read_experiment
from gpustyle.experiments.failure import describe_failure
from gpustyle.experiments.folder import Folder
from gpustyle.experiments.learned import load_network
from gpustyle.experiments.run import with_hashes
from gpustyle.experiments.runner import _run_on, run_experiment
from gpustyle.painterly import api
from gpustyle.texture.synthesis import Synthesis

QUICK = {"preset": "paper", "levels": 2, "block_size": 14, "patches": 200, "candidates": 3, "iterations": 2}
PAINT = 'task = "stylize"\nphotos = ["photos/*"]\npaintings = ["art.png"]\n[settings]\n' + "".join(
    f"{name} = {json.dumps(value)}\n" for name, value in QUICK.items()
)
GROW = 'task = "synthesize"\nsamples = ["photos/a.png"]\n[settings]\nmethod = "strong"\nwidth = 40\nheight = 36\n'


@pytest.fixture(autouse=True)
def pictures(draw):
    for seed, name in enumerate(("photos/a.png", "photos/b.png", "art.png")):
        draw(name, seed)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def rows(out):
    with (out / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def run(path, out, *flags):
    main(["run", str(path), "-o", str(out), *flags])
    return rows(out)


def pictures_in(out):
    return {row["image"]: (out / row["image"]).read_bytes() for row in rows(out)}


def stamps(out):
    return {path.name: path.stat().st_mtime_ns for path in (out / "images").glob("[!.]*")}


def start(path, out, *flags):
    # As from a terminal, even if the tests run as a background job, which ignores Ctrl-C.
    code = "import signal, gpustyle.cli.main as cli; signal.signal(2, signal.default_int_handler); cli.main()"
    command = [sys.executable, "-c", code, "run", path, "-o", out, *flags]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)


def wait_for_records(out, count, process):
    while len(list(out.glob("records/[!.]*.json"))) < count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


def test_each_row_has_the_picture_of_a_direct_call_and_a_full_record(config, out, tmp_path, device):
    table = run(config(PAINT + "[variants.odd]\nseed = 5\npalette = 1\n[variants.plain]"), out, "--device", str(device))
    assert [(row["photo"], row["variant"], row["seed"]) for row in table] == [
        (photo, *rest) for photo in ("a.png", "b.png") for rest in (("odd", "5"), ("plain", "0"))
    ]
    for row in table:
        photo, extra = tmp_path / "photos" / row["photo"], {"seed": 5, "palette": 1} if row["variant"] == "odd" else {}
        direct = gpustyle.stylize(photo, tmp_path / "art.png", device=str(device), **QUICK, **extra)
        assert (out / row["image"]).read_bytes() == direct.save(tmp_path / "direct.png").read_bytes()

        record = json.loads((out / "records" / f"{row['key']}.json").read_text())
        sha256 = hashlib.sha256(photo.read_bytes()).hexdigest()
        assert record["inputs"][0] == {"role": "photo", "name": f"photos/{photo.name}", "sha256": sha256}
        assert record["settings"] == direct.settings.record()["settings"]
        assert record["energy"] == pytest.approx(direct.energy)
        assert (record["format"], record["versions"]["torch"].split("+")[0]) == (1, torch.__version__.split("+")[0])
        assert record["device"].startswith(device.type)
        assert {"render", "save", "score"} <= record["stages"].keys()
        assert record["peak_bytes"]["host"] > 50e6
        assert list(record["scores"]) == list(record["baseline"]) == ["content", "style", "seams", "repetition"]
        assert float(row["content"]) == pytest.approx(record["scores"]["content"], abs=1e-4)
    assert not any(str(tmp_path) in path.read_text() for path in (out / "report.html", *out.glob("records/*")))


def test_textures_equal_direct_calls(config, out, tmp_path):
    for seed, row in enumerate(run(config(GROW + "[sweep]\nseed = [0, 1, 2]"), out)):
        direct = gpustyle.synthesize(tmp_path / "photos/a.png", method="strong", width=40, height=36, seed=seed)
        assert (out / row["image"]).read_bytes() == direct.save(tmp_path / "direct.png").read_bytes()


def test_a_texture_is_scored_against_all_of_a_large_sample_and_across_its_wrap(config, out, draw, monkeypatch):
    draw("photos/large.png", size=(700, 520))
    seen, assess = [], pipeline.assess_texture
    monkeypatch.setattr(pipeline, "assess_texture", lambda *args: seen.append(args) or assess(*args))
    text = 'task = "synthesize"\nsamples = "photos/large.png"\n[settings]\nwidth = 600\nheight = 520\n'
    plain, cyclic = run(config(text + "[sweep]\ncyclic = [false, true]"), out)
    assert [(wrap is None, sample.views[0].shape) for _, wrap, sample, _ in seen] == [
        (is_plain, (3, 520, 700)) for is_plain in (True, False)
    ]
    assert 0.1 < float(plain["baseline_seams"]) < float(cyclic["baseline_seams"])


def test_samples_with_the_same_settings_grow_as_a_batch_and_a_bad_one_fails_alone(config, out, draw, monkeypatch):
    broken, last = draw("photos/c.png"), draw("photos/d.png", 3)
    broken.write_bytes(broken.read_bytes()[:200])
    batches, grow = [], Synthesis.grow
    monkeypatch.setattr(
        Synthesis, "grow", lambda self, batch, *rest: batches.append(len(batch)) or grow(self, batch, *rest)
    )
    with pytest.raises(SystemExit):
        run(config(GROW.replace("a.png", "*.png") + "[sweep]\nseed = [0, 1]"), out)
    assert batches == [4, 2]
    for row in rows(out):
        assert row["status"] == ("failed" if row["sample"] == "c.png" else "done")
        if row["status"] == "done":
            direct = gpustyle.synthesize(
                last.parent / row["sample"], method="strong", width=40, height=36, seed=int(row["seed"])
            )
            assert (out / row["image"]).read_bytes() == direct.save(out / "direct.png").read_bytes()


def test_the_contact_sheet_shows_each_run_in_its_place(config, out, tmp_path):
    for name, colour in (("a", "red"), ("b", "blue")):
        Image.new("RGB", (40, 40), colour).save(tmp_path / "photos" / f"{name}.png")
    run(config(GROW.replace("a.png", "*.png")), out)
    with Image.open(out / "contact_sheet.jpg") as sheet:
        left, right = (sheet.getpixel((sheet.width * quarter // 4, sheet.height // 2)) for quarter in (1, 3))
    assert (*left, *right) == pytest.approx((255, 0, 0, 0, 0, 255), abs=6)


def test_a_picture_too_large_to_hold_is_streamed_with_the_same_result(config, out, tmp_path, monkeypatch):
    held = run(config(PAINT), out)
    monkeypatch.setattr(pipeline, "RESUMABLE_PIXELS", 0)
    streamed = run(config(PAINT), tmp_path / "streamed")
    assert pictures_in(out) == pictures_in(tmp_path / "streamed")
    assert float(streamed[0]["style"]) == pytest.approx(float(held[0]["style"]), abs=0.01)


def test_a_painting_is_prepared_once_for_each_group(config, out, monkeypatch):
    made, library = [], api.prepare_source
    monkeypatch.setattr(api, "prepare_source", lambda *args: made.append(args[1].patches) or library(*args))
    assert len(run(config(PAINT + "[sweep]\nseed = [0, 1]\npatches = [100, 200]"), out)) == 8
    assert made == [100, 200]


def test_saving_and_decoding_overlap_with_computing(config, out, monkeypatch):
    """Each side waits for the other here, so doing them in turn would fail the runs."""
    decoded, computing = threading.Event(), threading.Event()
    decode, solve, save = pipeline._decode_subject, pipeline.Pipeline._solve, gpustyle.Result.save

    def watched_decode(each):
        if each.position["photo"] == "b.png":
            decoded.set()
        return decode(each)

    def watched_solve(self, each, subject):
        assert decoded.wait(20)
        if each.position["photo"] == "b.png":
            computing.set()
        return solve(self, each, subject)

    monkeypatch.setattr(pipeline, "_decode_subject", watched_decode)
    monkeypatch.setattr(pipeline.Pipeline, "_solve", watched_solve)
    monkeypatch.setattr(gpustyle.Result, "save", lambda *args: computing.wait(20) and save(*args))
    assert [row["status"] for row in run(config(PAINT), out)] == ["done", "done"]


def test_only_the_writing_thread_is_serial():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        with pipeline.tensor_thread(1) as writer, ThreadPoolExecutor(1) as later:
            counts = [pool.submit(torch.get_num_threads).result() for pool in (writer, later)]
            assert [*counts, torch.get_num_threads()] == [1, 3, 3]
    finally:
        torch.set_num_threads(before)


def test_the_learned_score_is_added_to_a_finished_folder(config, out):
    try:
        load_network(torch.device("cpu"))
    except gpustyle.GpustyleError as error:
        pytest.skip(str(error))
    assert "learned_style" not in run(config(GROW), out)[0]
    assert 0 < float(run(config("learned_score = true\n" + GROW), out)[0]["learned_style"]) <= 1


def test_a_run_that_keeps_killing_its_worker_fails_alone(config, out):
    class Fragile:
        size = 1

        def map(self, function, bundles, if_fatal):
            for bundle in bundles:
                yield bundle, (if_fatal if any(each.settings.seed == 3 for each in bundle) else function)(bundle)

    folder, runs = Folder(out), with_hashes(read_experiment(config(GROW + f"[sweep]\nseed = {[*range(8)]}")).runs)
    with folder.claimed():
        assert len(list(_run_on(Fragile(), pipeline.Pipeline(folder), runs))) == 8
    assert [folder.record(each)["status"] for each in runs] == ["done"] * 3 + ["failed"] + ["done"] * 4


def test_only_missing_and_changed_runs_are_redone(config, out, draw):
    table = run(config(PAINT + "[sweep]\nseed = [0, 1, 2, 3]"), out)
    before = stamps(out)
    (out / table[0]["image"]).unlink()
    (out / table[1]["image"]).write_bytes(b"cut short")
    (out / "records" / f"{table[2]['key']}.json").write_text("{")
    draw("photos/b.png", seed=9)
    again = run(config(PAINT + "[sweep]\nseed = [0, 1, 2, 3, 4]"), out)
    kept = {name for name, stamp in before.items() if stamps(out)[name] == stamp}
    assert kept == {Path(row["image"]).name for row in table[3:]}  # the old pictures of b.png are not lost
    assert [row["key"] in {old["key"] for old in table} for row in again] == [True] * 4 + [False] * 6


@pytest.mark.parametrize(
    ("text", "changed", "workers"),
    [
        (PAINT, "photos/b.png", None),
        (PAINT, "art.png", None),
        *((PAINT + f'{name} = "mask.png"\n', "mask.png", None) for name in ("mask", "detail_mask", "painting_mask")),
        (GROW.replace("a.png", "*.png"), "photos/b.png", None),
        (GROW + 'sample_mask = "mask.png"\n', "mask.png", None),
        (GROW.replace("width = 40\nheight = 36", 'fill = "mask.png"'), "mask.png", None),
        (PAINT, "photos/b.png", 1),
    ],
)
def test_an_input_saved_over_and_put_back_leaves_no_picture_of_the_other(config, out, tmp_path, text, changed, workers):
    Image.fromarray(np.tri(48, 64, 20, bool)).save(tmp_path / "mask.png")
    path, victim = config(text), tmp_path / changed
    original = victim.read_bytes()

    def save_over(activity, done):
        if not done:
            Image.open(victim).transpose(Image.Transpose.ROTATE_180).save(victim)

    records, _ = run_experiment(read_experiment(path), Folder(out), workers, progress=save_over)
    for record in records:
        is_affected = changed in [each["name"] for each in record["inputs"]]
        assert ("changed after the experiment started" in record.get("error", "")) == is_affected
    victim.write_bytes(original)
    run(path, out)
    run(path, tmp_path / "clean")
    assert pictures_in(out) == pictures_in(tmp_path / "clean")


def test_absolute_paths_leave_no_folder_name_in_the_results(config, out, tmp_path, draw):
    home = tmp_path / "secret client"
    for seed, name in enumerate(("secret day/a.png", "secret night/a.png", "art.png", "mask.png")):
        draw(home / name, seed)
    draw(home / "secret day/mask.png", size=(9, 90))  # the wrong shape
    (home / "secret day/broken.png").write_text("no picture")
    text = PAINT.replace('"photos/*"', f"'{home}/*/a.png', '{home}/*/broken.png'").replace(
        '"art.png"', f"'{home}/art.png'"
    )
    with pytest.raises(SystemExit):
        run(config(text + f"[sweep]\nmask = ['{home}/mask.png', '{home}/secret day/mask.png']"), out)
    assert [(row["photo"], row["mask"], row["status"]) for row in rows(out)][:4] == [
        (photo, *rest) for photo in ("a.png", "a.png #2") for rest in (("mask.png", "done"), ("mask.png #2", "failed"))
    ]
    assert "broken.png" in rows(out)[-1]["error"]
    for path in filter(Path.is_file, out.rglob("*")):
        assert not re.search(f"secret|{tmp_path.name}".encode(), path.name.encode() + path.read_bytes())


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (OSError(5, "I/O error", "/home/ann lee/x.bin"), "OSError: [Errno 5] I/O error: '...'"),
        (OSError(5, "I/O error", r"C:\Users\ann\x.bin"), "OSError: [Errno 5] I/O error: '...'"),
        (gpustyle.GpustyleError("no room in /home/ann's tmp; set TMPDIR"), "no room in ...; set TMPDIR"),
        (MemoryError(), "this machine is out of memory: free some, or set --memory to what it can spare"),
    ],
)
def test_any_other_error_names_no_folder(config, out, error, said):
    assert describe_failure(error, read_experiment(config(GROW)).runs[0], out) == said


def test_the_recommended_memory_does_for_every_run(config, out, draw):
    draw("art2.png", 4, (900, 700))
    path = config('task = "stylize"\nphotos = "photos/a.png"\npaintings = "art*.png"\n[sweep]\nseed = [0, 1]')
    refusals = start(path, out, "--memory", "100MB", "--device", "cpu").communicate()[1]
    enough = max(map(int, re.findall(r"--memory (\d+)MB", refusals)))
    process = start(path, out, "--memory", f"{enough}MB", "--device", "cpu")
    assert "4 new." in process.communicate()[1]
    assert max(float(row["peak_mb"]) for row in rows(out)) < enough


def test_a_bad_image_fails_its_own_row_and_the_exit_code(config, out, tmp_path, draw, capsys):
    whole = draw("photos/a2.jpg").read_bytes()
    (tmp_path / "photos/a2.jpg").write_bytes(whole[:-400])
    with pytest.raises(SystemExit) as stop:
        run(config(PAINT), out)
    assert stop.value.code == 1
    assert [row["status"] for row in rows(out)] == ["done", "failed", "done"]
    assert "a2.jpg" in rows(out)[1]["error"]
    assert "2 new, 1 failed" in capsys.readouterr().err
    assert str(tmp_path) not in (out / "report.html").read_text()

    (tmp_path / "photos/a2.jpg").write_bytes(whole)
    run(config(PAINT), out)
    assert "1 new, 2 already finished" in capsys.readouterr().err


def test_names_are_never_formulas_or_paths(config, out, draw):
    draw("photos/=SUM(1,2).png")
    draw(f"photos/{'雪' * 80}.png")
    table = run(config(PAINT + '[variants."../../@up"]\n[variants."@home"]\nseed = 1'), out)
    assert (table[1]["photo"], table[1]["variant"]) == ("'=SUM(1,2).png", "'@home")
    assert {(out / row["image"]).parent for row in table} == {out / "images"}
    assert len(stamps(out)) == 8


def test_a_dry_run_lists_the_runs_and_writes_nothing(config, out, capsys):
    main(["run", str(config(PAINT + "[sweep]\nseed = [3]")), "-o", str(out), "--dry-run"])
    assert capsys.readouterr().out.splitlines() == [f"photo={name}.png, painting=art.png, seed=3" for name in "ab"]
    assert not out.exists()


def test_a_dry_run_can_be_redirected_under_any_code_page_and_cut_short(config, draw):
    draw("photos/0雪.png")
    path = config(PAINT + f"[sweep]\nseed = {[*range(3000)]}")  # more than a pipe holds
    command, pipe = [sys.executable, "-m", "gpustyle", "run", path, "--dry-run"], subprocess.PIPE
    with subprocess.Popen(
        command, stdout=pipe, stderr=pipe, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    ) as process:
        assert process.stdout.readline().decode().startswith("photo=0雪.png")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_folder_with_someone_elses_results_is_refused(config, out):
    out.mkdir()
    (out / "results.csv").write_text("mine")
    with pytest.raises(SystemExit, match=r"holds results\.csv"):
        run(config(PAINT), out)
    assert [path.read_text() for path in out.iterdir()] == ["mine"]


def test_a_glob_does_not_pick_up_the_experiments_own_output(config, out):
    path = config(PAINT.replace("photos/*", "**/*.png"))
    assert len(run(path, out)) == len(run(path, out)) == 3


def test_an_interrupt_leaves_a_table_of_what_is_finished(config, out):
    def interrupt(activity, done):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_experiment(read_experiment(config(PAINT + "[sweep]\nseed = [0, 1]")), Folder(out), progress=interrupt)
    assert [row["status"] for row in rows(out)] == ["done", "done", "pending", "pending"]


def test_after_a_kill_two_commands_at_once_finish_the_rest(config, out, tmp_path):
    path = config(PAINT + f"[sweep]\nseed = {list(range(12))}")
    killed = start(path, out)
    wait_for_records(out, 3, killed)
    killed.kill()
    killed.communicate()
    finished = {Path(json.loads(each.read_text())["image"]).name for each in out.glob("records/[!.]*")}
    before = stamps(out)
    assert 3 <= len(finished) < 24

    pair = [start(path, out) for _ in range(2)]
    said = [process.communicate()[1] for process in pair]
    assert [process.returncode for process in pair] == [0, 0], said
    assert sum("24 already finished" in each for each in said) == 1
    assert all(stamps(out)[name] == before[name] for name in finished)
    assert not list(out.glob("**/*partial*"))
    run(path, tmp_path / "clean")
    assert pictures_in(out) == pictures_in(tmp_path / "clean")


def test_workers_give_the_same_results_though_one_is_killed(config, out, tmp_path):
    pytest.importorskip("distributed")
    path = config(PAINT + f"[sweep]\nseed = {list(range(12))}")
    process = start(path, out, "--workers", "2")
    wait_for_records(out, 2, process)
    max(psutil.Process(process.pid).children(), key=lambda child: child.memory_info().rss).kill()
    said = process.communicate()[1]
    assert process.returncode == 0, said
    assert len(said.splitlines()) == 1, said

    alone = run(path, tmp_path / "alone")
    assert pictures_in(out) == pictures_in(tmp_path / "alone")
    assert [row["style"] for row in rows(out)] == [row["style"] for row in alone]


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_ctrl_c_stops_the_workers_with_one_line(config, out):
    pytest.importorskip("distributed")
    process = start(config(PAINT + f"[sweep]\nseed = {[*range(200)]}"), out, "--workers", "1")
    wait_for_records(out, 1, process)
    os.killpg(process.pid, signal.SIGINT)
    assert (process.communicate()[1], process.returncode) == ("gpustyle: interrupted\n", 130)
    assert {row["status"] for row in rows(out)} == {"done", "pending"}


def test_an_existing_scheduler_is_used_and_left_running(config, out, tmp_path, scheduler):
    path = config(GROW + "[sweep]\nseed = [0, 1]")
    run(path, out, "--scheduler", scheduler.scheduler.address)
    assert list(scheduler.run(lambda: "gpustyle.texture.synthesis" in sys.modules).values()) == [True]
    run(path, tmp_path / "alone")
    assert pictures_in(out) == pictures_in(tmp_path / "alone")


def test_a_worker_that_cannot_see_the_folder_says_so(out):
    with pytest.raises(gpustyle.GpustyleError, match="at the same paths"):
        pipeline.Pipeline(Folder(out))([])
