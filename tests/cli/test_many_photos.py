"""Many photos into a folder, and variations of one."""

import random
import re
import shutil
import threading
from pathlib import Path

import pytest
from PIL import Image

from gpustyle import result
from gpustyle.bundled import SAMPLES
from gpustyle.cli import batch, encoders
from gpustyle.cli.main import main
from gpustyle.cli.output_folder import OutputFolder, output_suffix
from gpustyle.errors import GpustyleError
from gpustyle.images.record import read_record
from gpustyle.memory import TooLittleMemory
from gpustyle.painterly import api

QUICK = ["--preset=fast", "--resolution=96", "--patches=200"]
HEIC = Path(__file__).parents[1] / "images/display_p3.heic"


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Image.open(SAMPLES / "starry_night.jpg") as painting:
        painting.reduce(4).save("painting.jpg")
    make_photos("a.jpg", "b.png", "c.jpg")


def make_photos(*names, size=(96, 72)):
    """Each is a different view."""
    with Image.open(SAMPLES / "mountains.jpg") as whole:
        for name in names:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            left = random.Random(name).randrange(600)
            whole.resize(size, box=(left, 200, left + 640, 680)).save(name)


def stylize(line):
    main(["stylize", *line.split(), *QUICK])


def paint(photos, more="-o out/"):
    stylize(f"{photos} --painting painting.jpg {more}")


def fails(photos, more="-o out/"):
    with pytest.raises(SystemExit) as stop:
        paint(photos, more)
    return stop.value.code


def files(folder="out"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def alone(photo, suffix, flags=""):
    stylize(f"{photo} painting.jpg -o alone/picture{suffix} {flags}")
    return files("alone")[f"picture{suffix}"]


def last_line(capsys):
    return capsys.readouterr().err.splitlines()[-1]


def test_each_output_is_the_photo_painted_alone_and_the_painting_is_prepared_once(monkeypatch, capsys):
    prepared, prepare = [], api.prepare_source
    monkeypatch.setattr(api, "prepare_source", lambda *given: prepared.append(1) or prepare(*given))
    make_photos("c.jpg", size=(60, 80))
    paint("a.jpg b.png c.jpg ./a.jpg")
    line = last_line(capsys)
    assert line.startswith("out: 3 pictures") and len(prepared) == 1
    assert line.endswith("from 3 photos (a.jpg, b.png, c.jpg) and painting painting.jpg")
    assert files() == {name: alone(name, Path(name).suffix) for name in ("a.jpg", "b.png", "c.jpg")}


def test_seeds_give_named_variations():
    paint("a.jpg b.png", "-o out --seeds 0 7 7")
    assert sorted(files()) == ["a_0.jpg", "a_7.jpg", "b_0.png", "b_7.png"] and len(set(files().values())) == 4
    assert files()["b_7.png"] == alone("b.png", ".png", "--seed 7")
    stylize("a.jpg painting.jpg -o one/try.jpg --config out/a_7.jpg --seeds 0 7")
    assert files("one") == {"try_0.jpg": files()["a_0.jpg"], "try_7.jpg": files()["a_7.jpg"]}


def test_several_paintings_are_one_style_in_either_form():
    stylize("a.jpg --painting painting.jpg --painting morisot-sand -o out/flags.png")
    stylize("a.jpg painting.jpg morisot-sand -o out/places.png")
    assert files()["flags.png"] == files()["places.png"] != alone("a.jpg", ".png")


def test_a_glob_taken_for_paintings_is_said_to_be(capsys):
    stylize("a.jpg b.png c.jpg painting.jpg -o out.jpg")
    first, *_, last = capsys.readouterr().err.splitlines()
    assert "--painting" in first
    assert last.endswith("from photo a.jpg and 3 paintings as one style: b.png + c.jpg + painting.jpg")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        *[(f"a.jpg c.jpg painting.jpg -o {out}", "--painting PAINTING -o FOLDER/") for out in ("out/", "out", ".")],
        ("a.jpg c.jpg --painting painting.jpg -o out.jpg", "need a folder as the output"),
        ("a.jpg --painting painting.jpg starry-night -o out/", "--painting starry-night"),
        ("a.jpg c.jpg --painting missing.jpg -o out/", "painting missing.jpg"),
        ("a.jpg c.jpg --painting painting.jpg -o out/ --mask missing.png", "mask missing.png"),
        ("a.jpg c.jpg --painting painting.jpg -o b.png/", "it is a file, not a folder"),
        ("a.jpg -o out.jpg --format png", "--format is for a folder"),
        ("a.jpg -o out.jpg --seeds 1 2 --seed 3", "not both"),
        ("a.jpg -o out.jpg --seeds 1 -2", "seed must be a whole number from 0"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(line, message):
    before = sorted(Path().iterdir())
    with pytest.raises(SystemExit) as stop:
        stylize(line)
    assert message in stop.value.code and sorted(Path().iterdir()) == before


@pytest.mark.parametrize(
    "names",
    [
        {"x.jpg": "x.jpg", "x.png": "x.png", "y.JPEG": "y.JPEG", "z.heic": "z.jpg", "w.gif": "w.png"},
        {"x.jpg": "x.jpg", "x.HEIC": "x_heic.jpg"},
        {"may/x.jpg": "x_may.jpg", "june/x.jpg": "x_june.jpg", "june/y.jpg": "y.jpg"},
        {"may/raw/x.jpg": "x_may.jpg", "june/raw/x.jpg": "x_june.jpg"},
        {"may/x.jpg": "x_may_2.jpg", "june/x.jpg": "x_june.jpg", "x_may.jpg": "x_may.jpg"},
        {"X.jpg": "X.jpg", "x.JPG": "x_2.JPG"},
        {"e\u0301.jpg": "e\u0301.jpg", "\u00e9.jpg": "\u00e9_2.jpg"},
    ],
)
def test_names_are_kept_until_they_clash(names):
    suffixes = {Path(photo): output_suffix(Path(photo), has_alpha=False) for photo in names}
    outputs = OutputFolder(Path("out"), []).outputs(suffixes, [""])
    assert {photo.as_posix(): path.name for photo, (path,) in outputs.items()} == names


def test_names_never_collide_and_do_not_depend_on_order():
    choose, folder = random.Random(0), OutputFolder(Path("out"), [])
    parts = ["", "p/", "q/", "P/", "p/q/", "out/"], ["x", "X", "x_p", "x_2", "x_1", "x_heic", "é" * 125]
    for _ in range(60):
        photos = {Path("".join(map(choose.choice, (*parts, [".jpg", ".JPG", ".heic", ".png", ""])))) for _ in range(25)}
        suffixes = {photo: output_suffix(photo, has_alpha=False) for photo in sorted(photos)}
        endings = choose.choice([[""], ["_1", "_2"]])
        outputs = folder.outputs(suffixes, endings)
        names = {path.name.casefold() for paths in outputs.values() for path in paths}
        assert len(names) == len(photos) * len(endings) and max(len(name.encode()) for name in names) <= 255
        assert outputs == folder.outputs(dict(reversed(suffixes.items())), endings)


def test_a_phones_photo_becomes_a_jpeg_unless_a_format_is_named():
    shutil.copy(HEIC, "a.heic")
    paint("a.heic a.jpg")
    paint("a.heic a.jpg", "-o prints --format tif")
    assert sorted(files()) == ["a.jpg", "a_heic.jpg"] and sorted(files("prints")) == ["a_heic.tif", "a_jpg.tif"]
    assert output_suffix(Path("sticker.heic"), has_alpha=True) == ".png"


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif"])
def test_the_photos_own_folder_can_be_painted_into_again_and_again(suffix, capsys):
    originals = files(".")
    paint("*", f"-o . --format {suffix}")
    first = files(".")
    assert first.keys() - originals.keys() == {f"{stem}_painted.{suffix}" for stem in "abc"}
    assert originals.items() < first.items() and "painting, mask or config: painting.jpg" in capsys.readouterr().err
    paint(".", f"-o . --format {suffix}")
    assert files(".") == first and last_line(capsys).endswith("3 earlier outputs replaced")
    assert "choose another folder" in fails(f"a_painted.{suffix}", "-o .")


def test_a_file_that_gpustyle_did_not_paint_is_never_replaced():
    make_photos("out/a.jpg")
    theirs = files()["a.jpg"]
    for _ in range(2):
        paint("a.jpg")
        assert files() == {"a.jpg": theirs, "a_2.jpg": alone("a.jpg", ".jpg")}


def test_bad_files_do_not_stop_the_rest(capsys):
    Path("notes.jpg").write_text("not a picture")
    make_photos("cut.png")
    Path("cut.png").write_bytes(Path("cut.png").read_bytes()[:4000])  # its header is whole
    assert fails("notes.jpg a.jpg cut.png missing.jpg c.jpg") == 1
    lines = capsys.readouterr().err.splitlines()
    assert sorted(files()) == ["a.jpg", "c.jpg"] and sum("cannot read photo" in line for line in lines) == 3
    assert lines[-1].endswith("3 photos failed: notes.jpg, missing.jpg, cut.png")


def test_an_output_that_cannot_be_written_does_not_stop_the_rest(monkeypatch, capsys):
    def encode(pixels, path, **details):
        if path.name == "a.jpg":
            raise GpustyleError(f"cannot write {path}: No space left on device")
        real(pixels, path, **details)

    real = result.encode
    monkeypatch.setattr(result, "encode", encode)
    assert fails("a.jpg b.png c.jpg") == 1
    assert sorted(files()) == ["b.png", "c.jpg"] and "a.jpg: cannot write" in capsys.readouterr().err


def test_a_cause_that_stops_every_photo_is_said_once(capsys):
    assert fails("a.jpg b.png c.jpg", "-o out/ --memory 10MB") == 1
    assert capsys.readouterr().err.count("it needs --memory") == 1
    Path("painting.jpg").write_bytes(Path("painting.jpg").read_bytes()[:5000])
    assert "cannot read painting" in fails("a.jpg b.png c.jpg") and not capsys.readouterr().err


def test_one_mask_serves_every_photo_of_its_shape(capsys):
    Image.linear_gradient("L").resize((48, 36)).save("mask.png")
    make_photos("tall.png", size=(72, 96))
    assert fails("*.png a.jpg", "-o out/ --mask mask.png") == 1
    assert "not the shape of photo tall.png" in capsys.readouterr().err
    assert files() == {name: alone(name, name[1:], "--mask mask.png") for name in ("a.jpg", "b.png")}


def test_each_output_is_explained_in_a_folder_of_its_own():
    paint("a.jpg b.png", "-o out/ --explain steps")
    assert files("steps/a_jpg")["blocks.png"] != files("steps/b_png")["blocks.png"]


def test_one_bar_covers_all(monkeypatch):
    seen, share_of = [], batch._share_of
    monkeypatch.setattr(batch, "_share_of", lambda _, *which: share_of(lambda *call: seen.append(call), *which))
    paint("a.jpg b.png", "-o out/ --seeds 0 1")
    names, done = zip(*seen, strict=True)
    assert set(names) == {"4 pictures"} and list(done) == sorted(done) and done[0] == 0 and 0.95 < done[-1] <= 1


@pytest.mark.parametrize("has_room", [True, False])
def test_one_is_encoded_while_the_next_is_painted_if_there_is_room(has_room, monkeypatch):
    events, second_began = [], threading.Event()
    real_encode, real_paint, real_check = result.encode, api.Painter.__call__, api.Painter.check

    def encode(pixels, path, **details):
        second_began.wait(60 if has_room else 0.3)
        real_encode(pixels, path, **details)
        events.append(f"wrote {path.name}")

    def paint_photo(painter, photo, *rest):
        events.append(f"began {photo.path.name}")
        if photo.path.name == "c.jpg":
            second_began.set()
        return real_paint(painter, photo, *rest)

    def check(painter, photo, saving_bytes):
        if not has_room and events and saving_bytes > 96 * 72 * 3:  # one encoder's
            raise TooLittleMemory("memory is short", saving_bytes)
        real_check(painter, photo, saving_bytes)

    monkeypatch.setattr(result, "encode", encode)
    monkeypatch.setattr(api.Painter, "__call__", paint_photo)
    monkeypatch.setattr(api.Painter, "check", check)
    paint("a.jpg c.jpg")
    assert (events.index("began c.jpg") < events.index("wrote a.jpg")) == has_room


def test_ctrl_c_leaves_whole_files_and_the_rest_can_follow(monkeypatch, capsys):
    real, began = api.Painter.__call__, []

    def paint_photo(painter, photo, *rest):
        began.append(photo.path.name)
        if began == ["a.jpg", "b.png", "c.jpg"]:
            raise KeyboardInterrupt
        return real(painter, photo, *rest)

    monkeypatch.setattr(api.Painter, "__call__", paint_photo)
    monkeypatch.setattr(encoders, "_LANES", 1)  # so that the first is written before the third begins
    assert fails("a.jpg b.png c.jpg") == 130
    finished = files()
    assert "a.jpg" in finished and all(read_record(Path("out", name)) for name in finished)
    assert f"{len(finished)} of 3 pictures finished; to paint the rest, add --skip-existing" in capsys.readouterr().err
    paint("a.jpg b.png c.jpg", "-o out/ --skip-existing")
    assert sorted(files()) == ["a.jpg", "b.png", "c.jpg"] == sorted([*finished, *began[3:]])


def test_the_advised_memory_leaves_room_for_what_one_picture_leaves_to_the_next(capsys):
    def advised(photos):
        fails(photos, "-o out/ --memory 10MB --device cpu")
        return int(re.search(r"--memory (\d+)MB", capsys.readouterr().err)[1])

    several = advised("a.jpg c.jpg")
    assert several - advised("a.jpg") >= 100
