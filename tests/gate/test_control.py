"""A sender's own figures, in its first and last lines or a sidecar, are compared with what was received."""

import gzip
import hashlib

import pytest
from gating import parquet, zipped

from lakegate import DefinitionError
from lakegate.project.fields import Misplaced
from lakegate.readers.figures import group_names
from lakegate.units import Digests

COLUMNS = {"id": "int", "amount": "decimal(9,2)"}
LINES = {
    "first_line": "HDR,.*",
    "last_line": r"TRL,(?P<rows>\d+),(?P<total>[-\d.]+)",
    "totals": {"total": "sum(amount)"},
}
BODY = "id,amount\n1,10.10\n2,20.20\n"
SOUND = f"HDR,20260301\n{BODY}TRL,0002,30.3\n"
MD5 = {"sidecar": {"suffix": ".md5", "pattern": "^(?P<md5>[0-9a-f]{32})( .*)?$"}}


def total(sql):
    return {"last_line": "END (?P<total>.*)", "totals": {"total": sql}}


SAVED = {
    "plain": SOUND,
    "no last line end": SOUND.rstrip(),
    "windows": "\ufeff" + SOUND.replace("\n", "\r\n") + "\r\n \r\n\x1a",
    "ctrl-z on the line": SOUND.rstrip() + "\x1a",
    "old mac": SOUND.replace("\n", "\r"),
    "utf-16": SOUND.encode("utf-16"),
    "gzip": gzip.compress(SOUND.encode()),
    "padded": f"  HDR,1  \n{BODY}TRL,2,30.30   \t\n",
    "excel": "HDR,,\nid,amount,\n1,10.10,\n2,20.20,\nTRL,2,30.3,,\n,,\n",
    "quoted": f'"HDR","1"\n{BODY}"TRL","2","30.30"\n',
    "json lines": 'HDR,1\n\n{"id": 1, "amount": 10.10}\n{"id": 2, "amount": 20.2}\nTRL,2,30.30\n\x1a',
}


@pytest.mark.parametrize("form", SAVED)
def test_control_lines_are_no_records_however_the_file_was_saved(gate, form):
    outcome = gate(SAVED[form], COLUMNS, control=LINES)
    assert outcome.results["control"].message == "2 figures agree with what was received"
    assert (outcome.rows, outcome.gated.received) == ([("1", "10.10"), ("2", "20.20")], 2)
    assert [(row["id"], row["_line"]) for row in outcome.raw] == [("1", 3), ("2", 4)]
    assert not {"titles", "records_above_header"} & outcome.findings.detected.keys()


def test_lines_are_found_across_chunks(gate, monkeypatch):
    monkeypatch.setattr("lakegate.readers.text.CHUNK", 48)
    outcome = gate("\n" * 20 + SOUND + "\n" * 200, COLUMNS, control=LINES)
    assert not outcome.holds and [row["_line"] for row in outcome.raw] == [23, 24]


def test_a_file_may_have_only_its_control_lines(gate):
    assert not gate("HDR,1\nTRL,0,0.00\n", COLUMNS, control=LINES, allow_empty=True).holds
    assert list(gate("HDR,1\nid,amount\nTRL,0,0\n", COLUMNS, control=LINES).holds) == ["empty"]
    assert list(gate("", COLUMNS, control=LINES, allow_empty=True).holds) == ["control"]


def test_a_difference_gives_both_figures_and_a_missing_line_costs_no_record(gate):
    assert gate(f"HDR,1\n{BODY}TRL,3,30.31\n", COLUMNS, control=LINES).holds["control"] == (
        "the last line gives rows as 3, but the file has 2; "
        "the last line gives total as 30.31, but sum(amount) is 30.30"
    )
    cut = gate(BODY, COLUMNS, control=LINES)
    assert "does not match `control.last_line`: `2,20.20` is in its place" in cut.holds["control"]
    assert cut.values == ["1", "2"] and cut.results["control"].waivable
    assert "20.20" not in str(cut.results["control"].reason.without_values())


def test_a_figure_given_twice_must_agree_twice(gate):
    control = {"first_line": r"HDR,(?P<rows>\d+)", "last_line": r"TRL,(?P<rows>\d+)(,(?P<bytes>\d+))?"}
    assert not gate(f"HDR,2\n{BODY}TRL,2\n", COLUMNS, control=control).holds
    assert (
        "the first line gives rows as 3"
        in gate(f"HDR,3\n{BODY}TRL,2\n", COLUMNS, control=control).holds["control"]
    )


def test_figures_cover_quarantined_and_blanked_records(gate):
    columns = {"id": "int", "amount": {"type": "decimal(9,2)", "min": "0", "on_invalid": "blank"}}
    records = "id,amount\n1,1\n1,1\nx,2\n4,-8\n5,void\n6,16,extra\n7,32\n"
    feed = {"key": "id", "checks": [{"expect": "id < 7"}]}
    outcome = gate(f"HDR,1\n{records}TRL,7,44\n", columns, control=LINES, **feed)
    assert not outcome.holds and list(outcome.reasons) == [4, 5, 8, 9]


@pytest.mark.parametrize(
    ("records", "kind", "sql", "right", "wrong"),
    [
        ("0.1;0\n0.2;0", "float", "sum(a)", "0.3", "0.30000000000000004"),
        ("100.1;100\n1e-7;0", "float", "sum(a - b)", "0.1000001", "0.1"),
        ("1e15;0\n0.01;0", "float", "sum(a)", "1000000000000000.01", "1000000000000000"),
        ("0.1;3\n0.7;3", "float", "sum(a * b)", "+002.40", "-2.4"),
        ("10;0\n20;0", "int", "sum(a / 100)", "0.3", "0.31"),
        ("1;0\n2;0", "int", "avg(a)", "1.5", "2"),
        ("9007199254740993;0", "int", "sum(a)", "9007199254740993", "9007199254740992"),
        ("-1,5;0\n-1.232,5;0", "decimal(9,2)", "sum(a)", "1.234-", "-1,234"),
        ("1,5;0", "decimal(9,2)", "sum(a)", "1.50", "15"),
        ("5;", "int", "sum(a) - sum(b)", "5", ""),
        ("2026-03-01;\n2026-03-14;", "date", "max(a)", "20260314", "2026-03-01"),
        ("13/03/2026;\n01/04/2026;", "date", "max(a)", "01/04/2026", "04/01/2026"),
        ("007;\n01;", "text", "min(a)", "007", "7"),
    ],
)
def test_totals_are_compared_exactly(gate, records, kind, sql, right, wrong):
    def holds(figure):
        return list(gate(f"a;b\n{records}\nEND {figure}\n", {"a": kind, "b": kind}, control=total(sql)).holds)

    assert (holds(right), holds(wrong)) == ([], ["control"])


@pytest.mark.parametrize(
    ("formats", "days", "wrong"),
    [
        (["%d/%m/%Y", "%m/%d/%Y"], ["03/25/2026", "04/02/2026"], "02/04/2026"),
        (["%Y-%d-%m"], ["2026-03-25", "2026-04-02"], "2026-02-04"),
    ],
)
def test_a_date_is_read_by_the_format_that_its_column_settled_on(gate, formats, days, wrong):
    columns, control = {"day": {"type": "date", "formats": formats}}, total("max(day)")
    for stated in (days[-1], wrong):
        outcome = gate("\n".join(["day", *days, f"END {stated}"]), columns, control=control)
        assert outcome.results["control"].is_bad == (stated == wrong)


def test_a_total_that_cannot_be_computed_holds(gate):
    outcome = gate("a\ninf\nEND 0\n", {"a": "float"}, control=total("sum(a)"))
    assert "sum(a) cannot be computed" in outcome.holds["control"]


def test_a_pattern_cannot_blow_up(gate):
    assert "control" in gate(f"{BODY}{'a' * 5000}!\n", COLUMNS, control={"last_line": "(a+)+"}).holds


def test_groups_are_numbered_as_the_engine_does():
    assert group_names(r"\((a)[(\]][^](](?:b)(?i)\Q(\E[[:alpha:](](?P<x>c(?P<y>d))") == {2: "x", 3: "y"}


def test_a_format_without_lines_is_held(gate):
    outcome = gate(parquet({"id": [1]}), COLUMNS, control=LINES)
    assert "applies to CSV, fixed width and JSON Lines, and this is parquet" in outcome.holds["control"]


def test_a_sidecar_describes_the_file_as_it_was_sent(gate):
    content = gzip.compress(BODY.encode())
    digest = hashlib.md5(content).hexdigest()

    def message(sidecar, **settings):
        return gate(content, COLUMNS, control=MD5, sidecar=sidecar, **settings).holds.get("control")

    assert not message(f"# made today\r\n{digest.upper()}\r\n".encode("utf-16"))
    assert not message(f"\ufeff{digest} *a.csv") and not message(None)
    assert not message("a" * 32, sent=Digests(1, "a" * 32, ""))
    assert message("0" * 32) == f"the sidecar gives md5 as {'0' * 32}, but the file has {digest}"
    assert "nothing in the sidecar matches" in message("")
    assert "more than 1,000,000 bytes" in message(digest + "\n" * 10**6)
    assert "not text" in message(b"\0\1\2\3\xff" * 20)


def test_lines_are_each_members_and_a_sidecar_is_the_archives(gate):
    sidecar = {"suffix": ".ctl", "pattern": r"(?P<rows>\d+) (?P<total>\S+) (?P<bytes>\d+) (?P<sha256>\w+)"}
    archive = zipped({"a.csv": SOUND, "b.csv": "HDR,2\nid,amount\n3,1\nTRL,1,2\n"})
    figures = f"3 31.30 {len(archive)} {hashlib.sha256(archive).hexdigest()}"
    outcome = gate(
        archive, COLUMNS, control={**LINES, "sidecar": sidecar}, sidecar=figures, read={"member": "*"}
    )
    assert outcome.holds == {"control": "in `b.csv`: the last line gives total as 2, but sum(amount) is 1.00"}


def test_each_part_has_its_own_figures(gate):
    parts = gate.parts([SOUND, f"HDR,2\n{BODY}TRL,4,60.60\n", SOUND], COLUMNS, control=LINES)
    assert [list(part.holds) for part in parts] == [[], ["control"], []]


@pytest.mark.parametrize(
    ("content", "control", "received", "status"),
    [
        (BODY, LINES, 2, "passed"),
        (SOUND, LINES, 2, "passed"),
        (BODY, {"first_line": "[a-z].*", "last_line": ".*"}, 2, "passed"),
        (BODY, {"last_line": r"\d+,(?P<total>.*)", "totals": LINES["totals"]}, 2, "failed"),
    ],
)
def test_a_file_published_before_control_neither_fails_nor_loses_a_record(
    gate, content, control, received, status
):
    recorded = gate(content, COLUMNS).findings.detected
    for _ in range(2):
        outcome = gate(content, COLUMNS, control=control, recorded=recorded)
        assert (outcome.values, outcome.gated.received, len(outcome.raw)) == (["1", "2"], received, received)
        assert not outcome.holds and outcome.results["control"].status == status
        recorded = outcome.findings.detected


@pytest.mark.parametrize("control", [None, {"last_line": "EOF"}])
def test_a_published_control_line_never_becomes_a_record(gate, control):
    recorded = gate(SOUND, COLUMNS, control=LINES).findings.detected
    outcome = gate(SOUND, COLUMNS, control=control, recorded=recorded)
    assert outcome.gated.received == 2 and not outcome.holds


@pytest.mark.parametrize(
    ("control", "path", "problem"),
    [
        ({"first_line": "a)(b"}, ("first_line",), "not a regular expression"),
        (
            {"sidecar": {"suffix": ".x", "pattern": "(?P<row>.)"}},
            ("sidecar", "pattern"),
            "Did you mean `rows`",
        ),
        ({"last_line": "END", "totals": {"total": "sum(id)"}}, ("totals", "total"), "no pattern gives"),
        (total("amount"), ("totals", "total"), "must be an aggregate"),
        (total("sum(amuont)"), ("totals", "total"), "amuont"),
        (total("sum(id) + (select 1)"), ("totals", "total"), "must be an aggregate"),
    ],
)
def test_mistakes_are_definition_errors(gate, control, path, problem):
    with pytest.raises(Misplaced, match=problem) as error:
        gate.schema(columns=COLUMNS, control=control)
    assert error.value.path == ("control", *path)


@pytest.mark.slow
def test_control_is_added_to_a_live_feed_and_an_approval_outlasts_a_replay(project):
    feed = {"columns": COLUMNS, "checks": [{"name": "control", "expect": "count(*) > 0"}]}
    project.define(f=feed)
    project.send("f", "a.csv", BODY)
    project.define(f={**feed, "control": LINES})
    with pytest.raises(DefinitionError, match=r"lakegate.yaml:\d+.*check named `control`"):
        project.lake.run()
    project.define(f={"columns": COLUMNS, "control": LINES})
    project.drop("f", "b.csv", "HDR,1\nid,amount\n3,1\n")
    project.send("f", "c.csv", SOUND)
    assert project.files("held") == ["b.csv"]
    project.lake.approve("f/b.csv", reason="they forgot it")
    project.define(f={"columns": COLUMNS, "control": LINES, "derive": {"twice": "id * 2"}})
    project.cli("run")
    assert project.rows("select twice from refined.f order by 1") == [(2,), (2,), (4,), (4,), (6,)]
    project.cli("verify", "--rebuild")


@pytest.mark.slow
def test_verify_names_control_when_an_edit_of_it_changed_no_published_row(project):
    project.define(f={"columns": COLUMNS, "control": LINES})
    project.send("f", "a.csv", SOUND)
    project.define(f={"columns": COLUMNS})
    project.cli("run")
    assert "under another `control`" in " ".join(project.cli("verify", "--rebuild").text.split())


def test_a_sign_below_the_last_line_is_not_taken_for_padding(gate):
    assert "control" in gate(SOUND + "»\n", COLUMNS, control=LINES, read={"encoding": "utf-8"}).holds
