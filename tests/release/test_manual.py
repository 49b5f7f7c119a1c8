"""The manual's commands print what it shows, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from integration_parts import recipe
from projects import cli
from thoroughness import thorough

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
BLOCK = re.compile(r"(?:Save this as\s+`([^`]+)`:\s+)?```(\w*)\n(.*?)```", re.DOTALL)


def follow(page):
    """Save the page's files, run its commands and count them. Each line shown must be in the output."""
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


@pytest.mark.slow
def test_the_tutorial(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert follow("tutorial.md") == 10
    [script] = recipe("tutorial.md", "The team's database", "python")
    exec(script, {})
    assert capsys.readouterr().out == script.rpartition("# ")[2]


def test_the_demo_prints_what_the_readme_shows_and_serves_the_other_pages(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output = cli("demo")
    assert output.code == 0
    assert output.out.startswith((ROOT / "README.md").read_text().split("```console\n")[1].split("```")[0])
    assert cli("demo", "lakegate-demo").code == 2  # It never overwrites.

    monkeypatch.chdir("lakegate-demo")
    assert follow("senders.md") == 1
    Path("fixed.csv").write_text(
        Path("inbox/readings/east/2026-05.csv").read_text().replace("E001,", " E001,")
    )
    Path("report.pdf").write_bytes(b"%PDF")
    assert follow("recall.md") == 6


@thorough
def test_the_demo_keeps_its_json_keys(tmp_path):
    assert set(cli("demo", tmp_path, "--json").json) == {"run", "hold", "recall", "drill"}


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    """Those that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_each_link_leads_to_one_place():
    links = [
        (page, (page.parent / path) if path else page, anchor)
        for page in [*ROOT.glob("*.md"), *DOCS.glob("*.md"), *ROOT.glob("examples/*/*.md")]
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    ]
    assert len(links) > 100
    broken = [
        (page.name, target.name, anchor)
        for page, target, anchor in links
        if not target.exists() or (anchor and anchors(target).count(anchor) != 1)
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text().split("## Manual")[1])
    assert set(listed) == {page.name for page in DOCS.glob("*.md")}


def test_the_code_names_only_pages_that_exist():
    code = [file for folder in ("src", "tests", "benchmarks") for file in (ROOT / folder).rglob("*.py")]
    named = {page for file in code for page in re.findall(r"docs/([\w-]+\.md)", file.read_text())}
    assert named and named <= {page.name for page in DOCS.glob("*.md")}
