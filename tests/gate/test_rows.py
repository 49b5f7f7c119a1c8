"""Which records are quarantined, why, and when that holds the delivery."""

import pytest

from lakegate.units import files_in
from lakegate.units.wording import GateCode

ITEMS = {"id": "int", "qty": "int"}
VERSIONS = "id,qty\n1,1\n1,3\n1,2\n1,3\n2,1\n"


def test_a_clean_file_passes_every_check_in_order(gate):
    outcome = gate(
        "id,qty\n1,5\n", ITEMS, key=["id"], mode="merge", snapshot=True, checks=[{"expect": "qty > 0"}]
    )
    assert [(result.name, result.status) for result in outcome.results.values()] == [
        (name, "passed") for name in ["schema", "type", "empty", "qty > 0", "key", "snapshot"]
    ]
    assert list(files_in(outcome.gated)) == [outcome.gated.units[0].file]


def test_quarantine_has_the_editors_line_every_reason_and_the_record_as_sent(gate):
    columns = {"id": {"type": "int", "required": True}, "qty": {"type": "int", "min": "0"}, "note": "text"}
    outcome = gate('Stock\n\nid,qty,note\n1,5,"a\nb"\n\n,-1,"c\nd"\n3, x ,"e"\n4\n', columns)
    assert outcome.quarantine == [
        (7, ["schema: id is required", "type: qty is below 0"], ',-1,"c\nd"'),
        (9, ["type: qty is not an int"], '3, x ,"e"'),
        (10, ["schema: the record has 1 field, not 3"], "4"),
    ]
    result = outcome.results["type"]
    assert (result.on_fail, result.failing, result.evidence.rows) == ("quarantine", 2, 2)
    assert [row["_line"] for row in result.sample] == ["7", "9"]


@pytest.mark.parametrize(("bad", "check"), [("9,x", "type"), ("9", "schema"), ("9,-1", "positive")])
def test_too_many_bad_records_hold_under_their_own_checks_name(gate, bad, check):
    feed = {"max_quarantine": "10%", "checks": [{"name": "positive", "expect": "qty > 0"}]}
    assert not gate("id,qty\n" + "1,1\n" * 9 + bad, ITEMS, **feed).holds
    outcome = gate("id,qty\n" + "1,1\n" * 7 + bad, ITEMS, **feed)
    assert list(outcome.holds) == [check]
    assert outcome.holds[check].endswith("(12.5%) cannot be accepted; `max_quarantine` allows 10%")
    assert "none may" not in outcome.holds[check]
    assert outcome.results[check].reason.has(GateCode.TOO_MANY_QUARANTINED)
    assert outcome.gated.accepted == 7


def test_repeats_and_withheld_groups_do_not_count_as_bad(gate):
    checks = [
        {"name": "small", "expect": "sum(qty) < 10", "per": "id", "on_fail": "quarantine"},
        {"unique": "id"},
    ]
    outcome = gate("id,qty\n1,1\n1,1\n2,50\n", ITEMS, key=["id"], max_quarantine="0%", checks=checks)
    assert outcome.reasons == {3: ["duplicate"], 4: ["small"]}
    assert list(outcome.holds) == ["unique id"]
    assert outcome.read(outcome.gated.dropped) == [(1, 1), (2, 50)]


def test_batch_checks_do_not_see_what_row_rules_quarantined(gate):
    checks = [
        {"expect": "sum(qty) = 5"},
        {"expect": "qty > 0"},
        {"expect": "qty <> -1"},
        {"drift": "count(*)", "within": "5%"},
    ]
    outcome = gate("id,qty\n1,5\n2,-1\n", ITEMS, checks=checks)
    assert (outcome.holds, outcome.reasons) == ({}, {3: ["qty <> -1", "qty > 0"]})
    assert [list(groups.values()) for groups in outcome.findings.audit.measures.values()] == [[1]]


def test_differing_rows_for_a_key_hold_beyond_approval(gate):
    outcome = gate("id,qty\n1,1\n1,2\n2,1\n", ITEMS, key=["id"])
    assert (outcome.results["key"].holds, outcome.results["key"].waivable) == (True, False)
    assert outcome.reasons == {3: ["key"]}
    assert [row["qty"] for row in outcome.results["key"].sample] == ["1", "2"]


def test_version_by_settles_them_unless_the_fold_will(gate):
    appended = gate(VERSIONS, ITEMS, key=["id"], version_by="qty")
    assert appended.reasons == {2: ["superseded"], 4: ["superseded"], 5: ["duplicate"]}
    merged = gate(VERSIONS, ITEMS, key=["id"], version_by="qty", mode="scd2")
    assert merged.reasons == {5: ["duplicate"]}
    assert not appended.holds and not merged.holds


def test_null_matches_null_in_an_optional_key(gate):
    outcome = gate("id,qty\n,1\n,1\n", {"id": {"type": "int", "required": False}, "qty": "int"}, key=["id"])
    assert outcome.reasons == {3: ["duplicate"]}


def test_without_a_key_repeats_are_rows(gate):
    assert gate("id,qty\n1,1\n1,1\n", ITEMS).gated.accepted == 2


def test_emptiness(gate):
    assert "allow_empty" in gate("id,qty\n", ITEMS).holds["empty"]
    for content in ("id,qty", "[]"):
        allowed = gate(content, ITEMS, key=["id"], allow_empty=True)
        assert (allowed.holds, [unit.file.rows for unit in allowed.gated.units]) == ({}, [0])
    assert "empty" in gate("id,qty\n1,x\n", ITEMS, mode="replace", allow_empty=True).holds


def test_a_snapshot_keeps_the_keys_of_quarantined_records(gate):
    outcome = gate("id,qty\n1,1\n2,x\n3,4,5\n", ITEMS, key=["id"], mode="merge", snapshot=True)
    assert (sorted(outcome.read(outcome.gated.kept_keys)), outcome.holds) == ([(2,), (3,)], {})


@pytest.mark.parametrize("content", ["id,qty\n1,1\nx,2\n", "id,qty\n1,1\n2", "qty,id\n1,1\n1,5,2\n"])
def test_a_snapshot_with_a_key_in_doubt_holds(gate, content):
    assert "snapshot" in gate(content, ITEMS, key=["id"], mode="merge", snapshot=True).holds


@pytest.mark.parametrize("count", [3, 150])
def test_each_partition_gets_one_file_of_its_own_rows(gate, count):
    lines = "".join(f"{n % count},{n}\n" for n in range(count * 2))
    outcome = gate(f"id,qty\n{lines},1\n-1,x\n", ITEMS, partition_by="id")
    files = {
        unit.partition: (unit.file.rows, sorted(outcome.read(unit.file))) for unit in outcome.gated.units
    }
    assert files == {str(n): (2, [(n, n), (n, n + count)]) for n in range(count)} | {None: (1, [(None, 1)])}
    assert set(outcome.gated.named) == {"-1", *map(str, range(count))}


def test_a_record_cut_short_names_no_partition(gate):
    outcome = gate("month,qty\n2026-07,1\n2026-0", {"month": "text", "qty": "int"}, partition_by="month")
    assert outcome.gated.named == ("2026-07",)


def test_a_negative_interval_is_kept_in_each_partition(gate):
    content = "p,a,b\nx,2026-03-02,2026-03-01\ny,2026-03-01,2026-03-03\n"
    columns = {"p": "text", "a": "timestamp", "b": "timestamp"}
    outcome = gate(content, columns, derive={"gap": "b - a"}, partition_by="p")
    assert [row[-1] for row in outcome.rows] == ["-1 day", "2 days"]


def test_reasons_and_repairs_are_data_and_quote_no_value(gate):
    columns = {"id": "int", "qty": {"type": "int", "aliases": ["amount"]}, "day": "date"}
    content = "ID,amount,day\n1, 5,\n1,5,\n2,secret,\n3,secret,\n4,1,03/04/2026\n"
    outcome = gate(content, columns, key=["id"])
    reasons, repairs = outcome.findings.reasons, outcome.findings.repairs
    assert [(reason.code, reason.column, count) for reason, count in reasons] == [
        (GateCode.BREAKS_TYPE, "qty", 2),
        (GateCode.DUPLICATE, None, 1),
        (GateCode.BREAKS_TYPE, "day", 1),
    ]
    assert [repair.code for repair, _ in repairs] == [
        GateCode.READ_BY_ALIAS,
        GateCode.HEADERS_RESPELLED,
        GateCode.TRIMMED,
    ]
    assert not any(reason.quotes_values for reason, _ in reasons + repairs)
    assert "03/04/2026" in outcome.holds["type"]
    assert "03/04/2026" not in str(outcome.results["type"].reason.without_values().to_json())


def test_a_check_named_like_a_reason_is_not_taken_for_one(gate):
    outcome = gate("id,qty\n1,-1\n2,1\n", ITEMS, checks=[{"name": "type: sign", "expect": "qty > 0"}])
    assert outcome.reasons == {2: ["type: sign"]}
    assert outcome.results["type"].status == "passed"


def test_a_guessed_encoding_warns_beside_a_feeds_own_check_of_that_name(gate):
    feed = {"columns": {"id": "int", "town": "text"}, "checks": [{"name": "encoding", "expect": "id > 0"}]}
    gate.schema(**feed)

    def encoding_results(encoding):
        results = gate("id,town\n1,Köln\n2,München\n".encode(encoding), **feed).findings.audit.results
        return [(result.status, result.warns) for result in results if result.name == "encoding"]

    assert encoding_results("cp1252") == [("failed", True), ("passed", False)]
    assert encoding_results("utf-8") == [("passed", False)]
