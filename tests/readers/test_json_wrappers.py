"""One JSON object: a record, or a wrapper around a list of records."""

import json

import pytest

from lakegate.units.wording import FileCode

PARTS = {"sku": "text", "qty": "int"}
RECORDS = [{"sku": "nut", "qty": 5}, {"sku": "pin", "qty": 6}]
ROWS = [("nut", "5"), ("pin", "6")]


@pytest.mark.parametrize("columns", [PARTS, None])
def test_a_list_that_is_the_sole_member_holds_the_records(gate, columns):
    outcome = gate(json.dumps({"parts": RECORDS}), columns)
    assert (outcome.rows, outcome.findings.detected["records"]) == (ROWS, "parts")


def test_a_sole_empty_list_holds_no_records(gate):
    outcome = gate('{"parts": []}', PARTS, allow_empty=True)
    assert (outcome.gated.received, outcome.holds) == (0, {})


def test_the_list_that_matches_the_columns_best_holds_the_records(gate):
    assert gate(json.dumps({"qty": 2, "errors": [{"sku": "cog"}], "parts": RECORDS}), PARTS).rows == ROWS


@pytest.mark.parametrize("indent", [None, 2])
def test_an_object_that_matches_the_columns_is_one_record(gate, indent):
    outcome = gate(json.dumps({"invoice": 12, "parts": RECORDS}, indent=indent), {"invoice": "int"})
    assert [(invoice, json.loads(parts)) for invoice, parts in outcome.rows] == [("12", RECORDS)]


@pytest.mark.parametrize(
    ("document", "columns", "lists"),
    [
        ({"invoice": 12, "parts": RECORDS}, None, ("parts",)),
        ({"invoice": 12, "parts": RECORDS}, {"town": "text"}, ("parts",)),
        ({"removed": RECORDS[:1], "parts": RECORDS}, PARTS, ("parts", "removed")),
        ({"count": 0, "parts": []}, PARTS, ("parts",)),
    ],
)
def test_an_object_that_could_be_either_is_held_until_the_list_is_named(gate, document, columns, lists):
    reason = gate(json.dumps(document), columns).results["readable"].reason
    assert (reason.code, reason.figures["lists"]) == (FileCode.JSON_LIST_AMBIGUOUS, lists)
    assert "`read.records`" in str(reason)
    named = gate(json.dumps(document), PARTS, read={"records": "parts"})
    assert named.rows == ROWS[: len(document["parts"])]


def test_json_lines_has_no_wrapper(gate):
    assert gate(json.dumps({"invoice": 12, "parts": RECORDS}), read={"format": "jsonl"}).values == ["12"]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(
            {"parts": [{"sku": "cog"}], "reply": {"n": [1], "parts": RECORDS, "more": False}}, indent=1
        ),
        json.dumps({"reply": None, "reply.parts": RECORDS}),
        "\n".join(json.dumps({"reply": {"parts": [record]}}) for record in RECORDS),
        json.dumps(RECORDS),
    ],
    ids=["nested", "a key with a dot", "a page to a line", "no wrapper"],
)
def test_a_dotted_path_names_the_list(gate, content):
    outcome = gate(content, PARTS, read={"records": "reply.parts"})
    assert outcome.rows == ROWS
    assert [row["sku"] for row in outcome.raw] == ["nut", "pin"]


@pytest.mark.parametrize("document", [{"reply": {"parts": 2}}, {"reply": RECORDS}, {"error": "busy"}])
def test_a_named_list_that_is_not_there_holds_the_delivery(gate, document):
    outcome = gate(json.dumps(document), PARTS, read={"records": "reply.parts"})
    assert outcome.holds["readable"].endswith("line 1 has no list at `reply.parts`. Correct `read.records`")


def test_a_wrapper_cut_short_after_its_list_is_held(gate):
    content = json.dumps({"parts": RECORDS, "next": "page 2"})[:-4]
    assert "cut short" in gate(content, PARTS, read={"records": "parts"}).holds["readable"]


@pytest.mark.parametrize("columns", [None, {"city": "text", "size": "int"}])
@pytest.mark.parametrize(
    "content",
    [
        '{"city": {"a": "Oslo", "b": "Rome"}, "size": {"a": 1, "b": 2}}',
        '{"city": ["Oslo", "Rome"], "size": [1, 2]}',
        '{"0": {"city": "Oslo", "size": 1}, "1": {"city": "Rome", "size": 2}}',
        '{"columns": ["city", "size"], "index": [0], "data": [["Oslo", 1]]}',
        '{"city": {"0": "Oslo"}}',
    ],
)
def test_a_table_by_column_is_held(gate, content, columns):
    assert "by column" in gate(content, columns).holds["readable"]


@pytest.mark.parametrize("columns", [{"to": "json"}, {"city": {"aliases": ["to.city"]}}])
def test_a_record_whose_nested_values_are_declared_is_one(gate, columns):
    assert gate('{"to": {"city": "Oslo"}, "by": {"city": "Rome"}}', columns).gated.accepted == 1


@pytest.mark.parametrize("columns", [None, {"city": "text"}])
def test_a_list_further_in_is_named(gate, columns):
    content = '{"ok": true, "result": {"page": {"rows": [{"city": "Oslo"}]}}}'
    assert "`result.page.rows`" in gate(content, columns).holds["readable"]


def test_a_line_break_within_a_string_spoils_its_record_and_becomes_no_space(gate):
    content, columns = '[{"id": 1, "note": "a\nb"},\n{"id": 2,\n"note": "c"}]', {"id": "int", "note": "text"}
    outcome = gate(content, columns)
    assert (outcome.rows, list(outcome.reasons)) == ([("2", "c")], [1])
    assert gate(content, columns, recorded={"format": "json", "rules": 2}).rows[0] == ("1", "a b")


def test_half_a_character_in_a_wrappers_key_is_kept_as_its_escape(gate):
    outcome = gate(r'{"\ud800": [{"id": 1}]}', {"id": "int"})
    assert (outcome.values, outcome.findings.detected["records"]) == (["1"], r"\ud800")


def test_a_key_of_thousands_of_nuls_is_a_column_like_any(gate):
    assert gate('{"id": 1, "é' + r"\u0000" * 2000 + '": 2}', {"id": "int"}).rows == [("1", "2")]


@pytest.mark.parametrize(("recorded", "values"), [({}, ["1", "2"]), ({"format": "json", "rules": 2}, ["1"])])
def test_a_repeated_wrapper_loses_no_records(gate, recorded, values):
    sent = '{"a": {"rows": [{"n": 1}]}, "a": {"rows": [{"n": 2}]}}'
    assert gate(sent, {"n": "int"}, read={"records": "a.rows"}, recorded=recorded).values == values
