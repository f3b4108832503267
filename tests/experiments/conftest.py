import numpy as np
import pytest
from PIL import Image, ImageFilter


@pytest.fixture
def draw(tmp_path):
    """Writes a small picture of coloured blobs in the test's folder."""

    def draw(name, seed=0, size=(64, 48), blur=1.5):
        noise = np.random.default_rng(seed).integers(0, 2, (size[1], size[0], 3), dtype=np.uint8) * 255
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise).filter(ImageFilter.GaussianBlur(blur)).save(path)
        return path

    return draw


@pytest.fixture
def config(tmp_path):
    """Writes a config file in the test's folder."""

    def config(text, name="study.toml"):
        (tmp_path / name).write_text(text, encoding="utf-8", newline="")
        return tmp_path / name

    return config


@pytest.fixture
def scheduler():
    """A client of a cluster as a user would start it, with one worker."""
    distributed = pytest.importorskip("distributed")
    where = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    cluster = distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        memory_limit=0,
        scheduler_kwargs={"dashboard": False},
        worker_dashboard_address="127.0.0.1:0",
        **where,
    )
    with cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def visit(browser):
    """Opens a report. The test fails if the page has an error or asks for anything but files."""
    contexts, trouble = [], []

    def visit(folder, is_phone=False):
        viewport = {"width": 390, "height": 800} if is_phone else {"width": 1280, "height": 800}
        contexts.append(browser.new_context(offline=True, viewport=viewport, is_mobile=is_phone, has_touch=is_phone))
        page = contexts[-1].new_page()
        page.set_default_timeout(10_000)
        for event in ("pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url))
        page.goto(folder.report.as_uri())
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not trouble
