"""Headers against the contract: absent, renamed, undeclared and derived columns."""

import pytest

from lakegate.project.fields import Misplaced
from lakegate.units.wording import GateCode

ITEMS = {"id": "int", "qty": {"type": "int", "required": True}}


def test_case_spacing_and_order_do_not_matter(gate):
    outcome = gate(
        " Unit-Price ,orderID,ГОРОД\n2,1,Омск\n", {"order_id": "int", "unit_price": "int", "город": "text"}
    )
    assert outcome.rows == [("1", "2", "Омск")]
    assert outcome.results["schema"].status == "passed"
    assert outcome.findings.repairs
    assert outcome.gated.repaired == 0


@pytest.mark.parametrize("on_repair", ["allow", "warn", "hold"])
def test_an_alias_and_a_number_sent_as_text_are_repairs(gate, on_repair):
    columns = {"qty": {"type": "int", "aliases": ["amount"]}}
    outcome = gate('{"Amount": "5"}\n{"Amount": 6}\n', columns, on_repair=on_repair)
    assert (outcome.values, outcome.gated.repaired) == (["5", "6"], 1)
    for name in ("schema", "type"):
        assert (outcome.results[name].status, outcome.results[name].on_fail) == ("failed", on_repair)


def test_padding_and_blanking_are_counted_but_never_hold(gate):
    columns = {"id": "int", "qty": {"type": "int", "on_invalid": "blank"}}
    outcome = gate("id,qty\n1, 5\n2,x\n3,4.0\n", columns, on_repair="hold")
    assert (outcome.gated.repaired, outcome.holds) == (2, {})
    assert [(repair.code, str(repair), count) for repair, count in outcome.findings.repairs] == [
        (GateCode.TRIMMED, "padding trimmed", 1),
        (GateCode.BLANKED, "qty is not an int, so it was blanked", 1),
    ]


def test_an_absent_required_column_holds_suggests_its_alias_and_still_names_partitions(gate):
    outcome = gate("id,qty_sold,note\n7,1,a\n", ITEMS, partition_by="id")
    assert "aliases: [qty_sold]" in outcome.holds["schema"]
    assert (outcome.findings.absent, outcome.findings.undeclared) == (("qty",), ("qty_sold", "note"))
    assert (outcome.gated.named, outcome.gated.units) == (("7",), ())


def test_a_file_with_none_of_the_columns_is_not_published_as_nulls(gate):
    assert "none of the declared columns" in gate("1,5\n2,6\n", {"id": "int", "qty": "int"}).holds["schema"]


def test_with_no_contract_a_first_row_of_figures_is_not_taken_for_a_header(gate):
    assert "looks like a record" in gate("1,2026-03-01\n2,2026-03-02\n").holds["schema"]
    assert not gate("2025,2026\n1,2\n", read={"header_row": 1}).holds


def test_two_columns_that_could_each_be_the_declared_one(gate):
    assert "qty_2" in gate("id,qty,qty\n1,2,3\n", ITEMS).holds["schema"]
    assert gate("id,qty,qty\n1,2,3\n", {**ITEMS, "qty_2": "int"}).rows == [("1", "2", "3")]
    assert gate("id,qty,qty\n1,2,2\n", ITEMS).rows == [("1", "2")]
    assert gate("id,QTY,qty\n1,2,3\n", ITEMS).rows == [("1", "3", "2")]


def test_undeclared_columns_get_free_names(gate):
    outcome = gate(
        "id,Ship To,,_line,_lg_x,twice,ship-to,\n1,a,b,c,d,e,f,\n", {"id": "int"}, derive={"twice": "id * 2"}
    )
    assert [name for name, _ in outcome.gated.added] == [
        "ship_to",
        "column_3",
        "line",
        "lg_x",
        "twice_2",
        "ship_to_2",
    ]
    assert outcome.rows == [("1", "2", "a", "b", "c", "d", "e", "f")]


def test_new_columns_can_be_ignored_or_hold(gate):
    assert gate("id,qty,x\n1,2,3\n", ITEMS, new_columns="ignore").rows == [("1", "2")]
    assert "`x`" in gate("id,qty,x\n1,2,3\n", ITEMS, new_columns="hold").holds["schema"]
    assert not gate("id,qty,\n1,2,\n", ITEMS, new_columns="hold").holds


def test_a_typed_source_types_its_undeclared_columns(gate):
    lines = (
        '{"a": 1, "b": 1, "c": true, "d": [1], "e": null, "f": 1, "g": 18446744073709551615}\n'
        '{"A": 2, "b": 1.50, "f": "x"}\n'
    )
    outcome = gate(lines)
    assert dict(outcome.gated.added) == {
        "a": "BIGINT", "b": "DOUBLE", "c": "BOOLEAN", "d": "JSON", "f": "VARCHAR", "g": "VARCHAR",
    }  # fmt: skip
    assert outcome.values == ["1", "2"]


def test_a_pinned_column_keeps_its_type(gate):
    outcome = gate("id,Size\n1,2\n2,big\n", {"id": "int"}, pinned=(("size", "BIGINT"),))
    assert outcome.gated.added == (("size", "BIGINT"),)
    assert outcome.reasons == {3: ["type: size is not an int"]}


def test_derived_columns_see_earlier_ones_and_the_delivery(gate):
    derive = {"big": "id::hugeint * 2", "more": "big + 1 -- odd", "sent": "_file || ' ' || _as_of::date"}
    outcome = gate("id\n4\n", {"id": "int"}, derive=derive)
    assert outcome.rows == [("4", "8", "9", "sent.dat 2026-03-01")]
    assert outcome.gated.schema == gate.schema(columns={"id": "int"}, derive=derive)
    assert dict(outcome.gated.schema)["big"] == "DECIMAL(38,0)"


def test_a_derivation_that_fails_quarantines_only_its_record(gate):
    outcome = gate(
        "id,code\n1,5\n2,x\n3,\n", {"id": "int", "code": "text"}, derive={"n": "code::int"}, key=["n"]
    )
    assert outcome.reasons == {3: ["type: n cannot be derived"], 4: ["schema: n is required"]}


def test_a_column_may_share_a_name_with_the_gates_sql(gate):
    names = ["line", "reasons", "reason", "text", "this", "cells", "entry", 'a"b', "it's"]
    body = ",".join("1" * len(names)) + "\n"
    header = ",".join('"' + name.replace('"', '""') + '"' for name in names) + "\n"
    outcome = gate(
        header + body * 2 + "x" + body, dict.fromkeys(names, "int"), key=["line"], partition_by="it's"
    )
    assert outcome.reasons == {3: ["duplicate"], 4: ["type: line is not an int"]}


@pytest.mark.parametrize(
    ("feed", "path"),
    [
        *(
            ({"derive": {"x": sql}}, ("derive", "x"))
            for sql in [
                "nope + 1",
                "1 +",
                "random()",
                "sum(1)",
                "(from refined.a)",
                "row_number() over ()",
                "1, 2",
            ]
        ),
        ({"columns": {"a": {"type": "int", "min": "1.5"}}}, ("columns", "a", "min")),
        ({"columns": {"a": {"type": "date", "max": "03-04-20"}}}, ("columns", "a", "max")),
        ({"columns": {"a": {"type": "bool", "values": ["maybe"]}}}, ("columns", "a", "values")),
        ({"columns": {"a": {"type": "decimal(3,1)", "map": {"x": "100"}}}}, ("columns", "a", "map")),
        ({"columns": {"a": {"pattern": "("}}}, ("columns", "a", "pattern")),
        ({"columns": {"a": {"type": "date", "formats": "%Y %Q"}}}, ("columns", "a", "formats")),
        ({"columns": {"a": {"type": "date", "formats": "dd/mm/yyyy"}}}, ("columns", "a", "formats")),
        ({"columns": {"a": "text", "b": {"aliases": "A"}}}, ("columns", "b", "aliases")),
        ({"read": {"encoding": "rot13"}}, ("read", "encoding")),
        ({"read": {"timezone": "Mars/Olympus"}}, ("read", "timezone")),
        ({"checks": [{"name": "schema", "expect": "true"}]}, ("checks", 0)),
    ],
)
def test_a_contract_that_cannot_work_is_refused_with_its_place(gate, feed, path):
    with pytest.raises(Misplaced) as refused:
        gate.schema(**feed)
    assert refused.value.path == path


def test_a_key_that_repeats_on_an_aliass_way_quarantines_the_record(gate):
    nested = [
        '{"a": {"v": 1}, "b": {"v": 0, "w": 0, "w": 0}}',
        '{"a": {"v": 2, "v": 0}}',
        '{"a": {"v": 3}, "a": {"v": 0}}',
        r'{"a": {"v": 4, "\u0076": 0}}',
        '{"a": {"V": null, "V": 0}}',
    ]
    columns = {"v": {"type": "text", "aliases": ["o.a.v"]}}
    sent = "".join(f'{{"o": {value}}}\n' for value in nested)
    outcome = gate(sent, columns, new_columns="ignore")
    assert outcome.values == ["1"]
    assert outcome.reasons == {
        line: ["type: v comes from a nested key that the record has twice"] for line in range(2, 6)
    }
    replayed = gate(sent, columns, new_columns="ignore", recorded=outcome.findings.detected | {"rules": 2})
    assert replayed.values == ["1", "2", "3", "4", None]
