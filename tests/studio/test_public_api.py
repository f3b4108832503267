"""The studio is a program that any user could have written from the docs."""

import ast
import re
from pathlib import Path

import pytest

import gpustyle

ROOT = Path(__file__).parents[2]
NODES = [node for file in (ROOT / "gpustyle/studio").glob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))]


def code_words(*pages):
    text = "".join((ROOT / "docs" / page).read_text(encoding="utf-8").partition("## From Python")[2] for page in pages)
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", text))))


@pytest.fixture(scope="module")
def documented():
    return code_words("painting.md", "files.md", "settings.md")


def test_it_imports_only_documented_names_from_the_top_of_the_package(documented):
    plain = [alias.name for node in NODES if isinstance(node, ast.Import) for alias in node.names]
    named = [
        "." * node.level + f"{node.module}.{alias.name}"
        for node in NODES
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    ]
    used = {name for name in plain + named if re.match(r"\.|gpustyle(?!\.studio\.)", name)}
    assert "gpustyle.Painter" in used
    assert used <= {f"gpustyle.{name}" for name in gpustyle.__all__ if name in documented}


def test_it_uses_only_documented_attributes_of_what_those_give(documented):
    painting, painter = gpustyle.PAINTINGS["starry-night"], gpustyle.Painter(preset="fast", resolution=64, size=64)
    picture, setting = gpustyle.open_picture(painting.path), gpustyle.describe_settings("stylize")["seed"]
    theirs = {name for each in (painting, painter, picture, setting, painter(picture)) for name in dir(each)}
    # What the studio reads from itself may have the same names.
    read = [node for node in NODES if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self"]
    used = {node.attr for node in read} & theirs
    assert "to_pil" in used and used - documented == set()
