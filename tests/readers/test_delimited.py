import pytest

from lakegate.readers import FAULT, has_wrong_field_count, text
from lakegate.units import Reason
from lakegate.units.wording import FileCode, TextCode

TOWNS = {"id": "int", "town": "text"}
ROWS = [("1", "Köln"), ("2", "Malmö")]
CLEAN = "id,town\n1,Köln\n2,Malmö\n"
SAVINGS = {
    "no last line end": CLEAN.rstrip(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "mixed line ends": "id,town\r\n1,Köln\n2,Malmö\r",
    "end-of-file mark": CLEAN + "\x1a",
    "blank rows": "\n\nid,town\n\n1,Köln\n,\n \t\n , \n2,Malmö\n\n",
    "title": "Towns of note\nExported by the registry in March\n\n" + CLEAN,
    "padded title": "Towns,\n,\n" + CLEAN,
    "title with a quote": '"Towns\n' + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "all quoted": '"id","town"\n"1","Köln"\n"2","Malmö"\n',
    "spaces around quotes": 'id, town\n1, "Köln"\n2, "Malmö" \n',
    "trailing columns": CLEAN.replace("\n", ",,\n"),
    "trailing delimiter on records": "id,town\n1,Köln,\n2,Malmö,\n",
    "trailing delimiter on the header": "id,town,\n1,Köln\n2,Malmö\n",
    "leading column": ",id,town\n,1,Köln\n,2,Malmö\n",
    **{f"delimiter {mark!r}": CLEAN.replace(",", mark) for mark in "\t;|\x01^ "},
    **{
        name: CLEAN.encode(name)
        for name in ["utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32", "cp1252"]
    },
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_every_saving_gives_the_same_table_and_the_same_raw(gate, saving):
    outcome = gate(SAVINGS[saving], TOWNS, max_quarantine="0%")
    assert (outcome.rows, outcome.holds) == (ROWS, {})
    assert [{name.strip(): cell for name, cell in row.items()}["town"] for row in outcome.raw] == [
        "Köln",
        "Malmö",
    ]


@pytest.mark.parametrize("saving", ["padded title", "delimiter ';'", "sep line", "blank rows"])
def test_with_no_contract_the_header_is_found_by_shape(gate, saving):
    assert gate(SAVINGS[saving]).rows == ROWS


@pytest.mark.parametrize(
    ("record", "fault"),
    [
        (b"9", "1 field"),
        (b"9,a,b", "3 fields"),
        (b"9,a,", "3 fields"),
        (b'9,"open', "quote"),
        (b'9,"a"b', "quote"),
        (b"9,a\0b", "not text"),
        (b"id,town", "repeats the header"),
    ],
)
def test_a_malformed_record_spoils_only_itself(gate, record, fault):
    outcome = gate("id,town\n1,Köln\n".encode() + record + '\n2,"Malmö"\n'.encode(), TOWNS)
    assert outcome.rows == ROWS
    assert fault in outcome.reasons[3][0]
    assert [row["_line"] for row in outcome.raw] == [2, 3, 4]


def test_a_row_of_totals_is_not_a_record(gate):
    table = "firm,town,fee\nTotal,,1\nb,y,2\n"
    assert gate(table + "Total,,3\n,,\n").reasons == {4: ["schema: the record is a row of totals"]}
    assert gate(table + "Total,Paris,3\n").reasons == {}


@pytest.mark.parametrize(
    ("sent", "value"), [('5" nail', '5" nail'), ('"a ""b"""', 'a "b"'), (r'"a \"b\""', 'a "b"')]
)
def test_quotes_inside_a_value(gate, sent, value):
    assert gate(f"id,town\n1,{sent}\n", TOWNS).rows == [("1", value)]


@pytest.mark.parametrize("size", [16, 23, 37])
def test_chunk_borders_change_nothing(gate, monkeypatch, size):
    content = "id,town\r\n" + "".join(
        f'{number},"ö\r\n{"é" * number}"\r\n{number},x\r\n\r\nbad\r\n' for number in range(12)
    )
    whole = gate(content, TOWNS)
    monkeypatch.setattr(text, "CHUNK", size)
    pieces = gate(content, TOWNS)
    assert (pieces.rows, pieces.quarantine) == (whole.rows, whole.quarantine)
    assert list(whole.reasons) == [6 + 5 * number for number in range(12)]


def test_records_are_never_passed_over_as_titles(gate):
    assert gate("name\nbolt\nlabel\nnut\n", {"label": "text"}).gated.received == 3
    assert gate('id,name\n1,"a; b; c"\n2,a;b;c\n').values == ["1", "2"]
    sorted_file = gate("1,a,x\n2,b,x\n3,c,x\nid,town,z\n4,d,x\n", TOWNS)
    assert "none of the declared" in sorted_file.holds["schema"]


def test_overrides(gate):
    outcome = gate("a::b\nx::y\nid::town\n1::Köln\n", read={"delimiter": "::", "header_row": 3})
    assert outcome.raw == [{"id": "1", "town": "Köln", "_line": 4}]
    assert "read.header_row" in gate(CLEAN, read={"header_row": 9}).holds["readable"]
    assert gate("x\n1,5\n", {"x": "float"}, read={"decimal": ","}).values == ["1.5"]


def test_raw_keeps_headers_and_cells_as_sent(gate):
    assert gate("Id,id,,_line\n 007,b,c,d\n").raw == [
        {"Id": " 007", "id_2": "b", "column_3": "c", "_line_2": "d", "_line": 2}
    ]


def test_empty_fields_after_every_record_are_no_columns(gate):
    outcome = gate("id,name\n1,a,,\n2,b,,\n", {"id": "int", "name": "text"})
    assert outcome.rows == [("1", "a"), ("2", "b")]


def test_only_a_wrong_field_count_is_told_as_one(gate):
    faults = [
        str(Reason.of(code, count=1, width=2, limit=9))
        for code in (*FileCode, *TextCode)
        if code.name.startswith("RECORD_")
    ]
    with gate.engine.session() as session:
        query = f"SELECT {FAULT} FROM unnest(?::VARCHAR[]) faults({FAULT}) WHERE {has_wrong_field_count()}"
        assert session.rows(query, [faults]) == [("the record has 1 field, not 2",)]
