"""The manual's commands, run as written. Each line shown under a command must be in its output."""

import re
import shlex
from pathlib import Path

import pytest
from projects import cli

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[2] / "docs"
BLOCK = re.compile(r"(?:Save this as\s+`([^`]+)`:\s+)?```(\w+)\n(.*?)```", re.DOTALL)


def follow(page):
    ran = 0
    for file, language, text in BLOCK.findall((DOCS / page).read_text()):
        if file:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_text(text)
        elif language == "console":
            for command, *shown in (step.splitlines() for step in text.split("$ lakegate ")[1:]):
                said = cli(*shlex.split(command))
                assert said.code == (3 if any(line.startswith("held") for line in shown) else 0), said.text
                assert [line for line in shown if line not in said.out] == [], said.out
                ran += 1
    return ran


def test_the_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert follow("tutorial.md") > 10


def test_many_senders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert follow("senders.md") == 3


def test_a_bad_file_got_through(tmp_path, monkeypatch):
    cli("demo", tmp_path)
    monkeypatch.chdir(tmp_path)
    Path("fixed.csv").write_text(
        Path("inbox/readings_2026-05.csv").read_text().replace("A001,2026-05,west", "A001,2026-05, west")
    )
    Path("report.pdf").write_bytes(b"%PDF")
    assert follow("recall.md") > 5
