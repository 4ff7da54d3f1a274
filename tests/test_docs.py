"""Every example in the README and the docs runs here."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from options_table import options_table
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
TOOLS = Path(sys.executable).parent


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo as a new user runs it: its own process, in an empty folder, with the venv not activated."""
    folder = tmp_path_factory.mktemp("demo")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYSPARK", "SPARK"))}
    done = subprocess.run([TOOLS / "rotforest", "demo"], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder, done


def test_the_demo_learns_and_shows_only_progress(demo):
    _, done = demo
    assert float(re.search(r"Held-out accuracy: ([\d.]+)%", done.stdout)[1]) > 92
    assert "growing 100 trees" in done.stderr
    assert all(re.match(r"\[ *[\d.]+ s\] ", line) for line in done.stderr.splitlines()), done.stderr


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, demo, rotforest, tmp_path):
    for source in (demo[0] / "rotforest-demo", ROOT / "conf", ROOT / "jobs"):
        shutil.copytree(source, tmp_path / source.name)
    names = {}
    for language, code in EXAMPLE.findall(page.read_text()):
        if language == "python":
            exec(code, names)
            continue
        for line in code.replace("\\\n", "").splitlines():
            tool, *arguments = shlex.split(line)
            if tool == "rotforest":
                assert rotforest("", *arguments)
            elif tool != "pip":  # .ci/run and the fixture above run the two pip lines
                environment = os.environ | {"PATH": f"{TOOLS}{os.pathsep}{os.environ['PATH']}"}
                done = subprocess.run(line, shell=True, env=environment, capture_output=True, text=True)
                assert done.returncode == 0, done.stderr


def test_the_options_page_follows_the_declaration():
    assert options_table() in (ROOT / "docs/options.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
