"""An erasure changes no other record, and weakens no check."""

import hashlib
from pathlib import Path

import pytest
from changes.test_erasure import EMAIL, NAME, PEOPLE, holding, zipped

pytestmark = pytest.mark.slow

HEADER, LEAVER = "id,email,name\n", f"9,{EMAIL},{NAME}\n"
MERGED = PEOPLE | {"mode": "merge", "key": "id"}


def erase(project):
    return project.lake.erase("email", EMAIL, "asked")


def test_a_file_is_still_known_by_the_bytes_that_it_came_with(project):
    project.define(people=MERGED)
    for name, records in (("a", f"1,a,old\n{LEAVER}"), ("b", "1,a,new\n"), ("c", f"2,b,wrong\n{LEAVER}")):
        project.send("people", f"{name}.csv", HEADER + records)
    project.lake.recall("people/c.csv", "wrong")
    erase(project)
    assert not project.lake.ingest("people", project.root / "inbox/people/c.csv").published
    (project.root / "inbox/people").rename(project.root / "inbox/folk")
    project.define(folk=MERGED | {"renamed_from": "people"})
    assert not project.lake.run().needs_decision
    assert project.rows("from refined.folk") == [(1, "a", "new")]
    assert holding(project.root / "lake") == []


@pytest.mark.parametrize("declared", [{}, {"customer": "int"}])
def test_another_column_never_stands_in_for_an_absent_one(project, declared):
    project.define(people={"columns": {"id": "int"} | declared})
    project.send("people", "a.csv", "id,amount\n1,42\n")
    project.send("people", "b.csv", "id,amount,customer\n2,1,42\n3,42,7\n")
    assert project.lake.erase("customer", "42", "asked").records == 1
    assert project.rows("select id from raw.people order by id") == [("1",), ("3",)]


@pytest.mark.parametrize(
    ("trailer", "stated", "fault"),
    [(2, "{md5} 2", None), (7, "{md5} 2", "last line"), (2, "{md5} 1", "sidecar"), (2, "0 2", "sidecar")],
)
def test_a_sidecar_that_comes_later_describes_the_whole_file(project, trailer, stated, fault):
    sidecar = {"suffix": ".md5", "pattern": r"(?P<md5>\w+) (?P<rows>\d+)"}
    project.define(people=PEOPLE | {"control": {"last_line": r"TRL,(?P<rows>\d+)", "sidecar": sidecar}})
    erase(project)
    text = f"{HEADER}1,a,a\n{LEAVER}TRL,{trailer}\n"
    project.send("people", "a.csv", text)
    result = project.send("people", "a.csv.md5", stated.format(md5=hashlib.md5(text.encode()).hexdigest()))
    assert fault in result.held[0].reason if fault else result.published


@pytest.mark.parametrize("text", [f"{LEAVER}2,b,b\n3,c,c\n", f'{HEADER}2,b,"b\n{LEAVER}3,c,c"\n4,d,d\n'])
def test_a_record_that_was_taken_for_something_else(project, text):
    project.define(people=PEOPLE)
    project.send("people", "a.csv", f"{HEADER}1,a,a\n")
    project.send("people", "b.csv", text)
    assert erase(project).records == 1
    assert holding(project.root / "lake") == []
    assert project.lake.fetch("people/b.csv").read_text() == text.replace(LEAVER, "\n")


def test_neither_an_amendment_nor_a_replay_brings_the_value_back(project, tmp_path):
    def define(only):
        project.define(people=PEOPLE | {"read": {"header": False, "only": only}})

    define("^[1x],")
    project.send("people", "a.csv", f"1,a,a\nx,typo,b\n{LEAVER}")
    erase(project)
    project.lake.rejects("people/a.csv", mended := tmp_path / "rejects.csv")
    mended.write_text(mended.read_text(encoding="utf-8-sig").replace("x,typo,", f"2,{EMAIL},"))
    assert "has been erased" in project.cli("amend", "people/a.csv", mended, "--reason", "typo", code=2).err
    define("^[19x],")
    project.lake.run()
    assert project.rows("from refined.people") == [(1, "a", "a")]
    assert holding(project.root / "lake") == []


def test_rows_that_come_back_are_reported(project):
    project.define(people=MERGED)
    project.send("people", "a.csv", f"{HEADER}9,earlier,b\n1,a,a\n")
    project.send("people", "b.csv", HEADER + LEAVER)
    said = project.cli("erase", f"email={EMAIL}", "--reason", "asked", code=3)
    assert "refined.people  rows that the records had replaced are back" in said.out
    assert project.lake.erase("id", "9", "asked").reverted == ()


def test_a_published_delivery_stays_so_though_more_of_the_rest_is_quarantined(project):
    project.define(people=PEOPLE | {"max_quarantine": "40%"})
    project.send("people", "a.csv", f"{HEADER}1,a,a\nx,b,b\n{LEAVER}")
    assert not erase(project).result.needs_decision
    assert project.rows("from refined.people") == [(1, "a", "a")]


def test_a_feed_that_took_the_same_file_later_loses_it_too(project):
    people = PEOPLE | {"files": "inbox/sets/*", "read": {"member": "people.csv"}}
    project.define(people=people)
    project.send("sets", "a.zip", zipped(people_csv=HEADER + LEAVER, codes_csv="code\nk\n"))
    codes = people | {"columns": {"code": "text"}, "read": {"member": "codes.csv"}}
    project.define(people=people, codes=codes)
    project.lake.run()
    erase(project)
    assert holding(project.root / "lake") == []
    assert project.rows("from refined.codes") == [("k",)]


def test_the_erasures_of_a_removed_feed_pass_only_to_newer_ones(project):
    project.define(people=PEOPLE, older=PEOPLE)
    project.send("older", "a.csv", f"{HEADER}1,a,a\n")
    project.lake.erase("id", "9", "asked", feeds=["people"])
    project.define(older=PEOPLE, newer=PEOPLE)
    for feed, erased in (("older", 0), ("newer", 1)):
        assert project.send(feed, "b.csv", f"{HEADER}2,b,b\n{LEAVER}").published[0].rows_erased == erased


@pytest.mark.parametrize("flags", [(), ("--dry-run",)])
def test_the_receipt_shows_no_erased_record(project, flags):
    project.define(people=MERGED)
    project.model("serving.names", "select name from refined.people")
    project.send("people", "a.csv", f"{HEADER}1,a,a\n{LEAVER}")
    said = project.cli("erase", f"email={EMAIL}", "--reason", "asked", "--json", *flags)
    assert "people/a.csv" in said.out
    assert EMAIL not in said.text and NAME not in said.text


@pytest.mark.parametrize("is_compacted", [False, True])
def test_the_key_is_copied_and_verified(project, tmp_path, is_compacted):
    project.define(people=PEOPLE)
    project.send("people", "a.csv", f"{HEADER}1,a,old\n{LEAVER}")
    erase(project)
    if is_compacted:
        project.lake.compact()
    project.lake.copy(storage=str(tmp_path / "copy"))
    project.define({"storage": str(tmp_path / "copy")}, people=PEOPLE)
    [published] = project.send("people", "b.csv", f"{HEADER}2,b,new\n{LEAVER}").published
    assert published.rows_erased == 1

    [key] = filter(Path.is_file, (tmp_path / "copy/raw").iterdir())
    key.unlink()
    assert [problem.subject for problem in project.lake.verify().problems] == ["the key to the erasures"]
