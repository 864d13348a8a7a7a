"""The examples in the manual run, and its links lead somewhere."""

import os
import re
import sys
from pathlib import Path

import pytest
from helpers import PYTHON, ROOT, run

PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").glob("*.md")])


def examples(page, language):
    return "\n".join(
        re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    )


@pytest.mark.parametrize(
    ("page", "language"),
    [
        pytest.param(page, kind, id=f"{page.stem}-{kind}")
        for page in PAGES
        for kind in ("sh", "python")
        if examples(page, kind)
    ],
)
def test_examples_run(page, language, tmp_path):
    interpreter = ["bash", "-e"] if language == "sh" else PYTHON
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = run(*interpreter, "-c", examples(page, language), cwd=tmp_path, env=path)
    assert done.returncode == 0, done.stderr


def test_links():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8"))
    ]
    assert len(links) > 10
    assert [link for page, link in links if not (page.parent / link).exists()] == []
