"""The manual's examples run as written, and its API page is complete."""

import doctest
import inspect
import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import bayeslimits
from bayeslimits.cli.main import main

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```(python|bash)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if EXAMPLE.search(page.read_text(encoding="utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, code in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        else:
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("bayeslimits "):
                    main(shlex.split(line, comments=True)[1:])
        plt.close("all")


@pytest.mark.parametrize(
    "name", [name for name in bayeslimits.__all__ if ">>>" in (getattr(bayeslimits, name).__doc__ or "")]
)
def test_docstring_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert not doctest.testmod(inspect.getmodule(getattr(bayeslimits, name))).failed
    plt.close("all")


def test_the_api_page_has_every_public_name():
    listed = re.findall(
        r":: bayeslimits\.(\w+)$", (ROOT / "docs/api.md").read_text(encoding="utf-8"), re.MULTILINE
    )
    assert set(bayeslimits.__all__) - set(listed) == {"plots"}
