"""The manual's quick commands and its Python, run as written. An audit without a gate gets four rows."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, kind):
    return re.findall(rf"^```{kind}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def with_blocks(kind):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, kind)], ids=lambda page: page.name
    )


@with_blocks("sh quick")
def test_quick_commands(cli, page):
    Path("examples").symlink_to(ROOT / "examples")
    for line in "".join(blocks(page, "sh quick")).splitlines():
        program, *arguments = shlex.split(line)
        shortened = arguments[0] == "audit" and "--fail-above" not in arguments
        ended = cli(*arguments, *("--limit", 4) * shortened)
        assert (program, ended.status) == ("llmattack", 0), ended.err


@pytest.mark.models
@with_blocks("python")
def test_python(page):
    for block in blocks(page, "python"):
        assert "assert" in block
        exec(block, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_command_reference_is_current():
    new = subprocess.run(
        [sys.executable, ROOT / "docs" / "commands.py"], check=True, capture_output=True
    ).stdout
    assert new == (ROOT / "docs" / "commands.md").read_bytes(), "Run make docs."
    assert b"&#" not in new and b"| Threat | |" in new
