"""Any spelling of a table reads back the same, and no bytes crash the gate."""

import csv
import gzip
import io
import json
from datetime import date, datetime
from decimal import Decimal

import pytest
from gating import parquet, workbook, zipped
from hypothesis import given, settings
from hypothesis import strategies as st
from thoroughness import sampled

COLUMNS = {
    "id": "int",
    "note": "text",
    "fee": "decimal(14,2)",
    "day": "date",
    "at": "timestamp",
    "ok": "bool",
}
# Its day and its fee can be read only one way, which settles the spelling of their columns.
WITNESS = (1234567, "é", Decimal("0.25"), date(2026, 3, 25), datetime(2026, 3, 25, 13, 5), True)

notes = (
    st.text("ab é€\"',;|\t\n=\\0", min_size=1).map(str.strip).filter(lambda note: note[:1] not in ("", "="))
)
cells = [
    notes,
    st.decimals(-(10**9), 10**9, places=2),
    st.dates(date(1901, 1, 1), date(2100, 1, 1)),
    st.datetimes(datetime(1901, 1, 1), datetime(2100, 1, 1)).map(lambda at: at.replace(microsecond=0)),
    st.booleans(),
]
tables = st.lists(
    st.tuples(st.integers(-(10**12), 10**12), *(st.none() | cell for cell in cells)), max_size=6
)


def examples(count):
    return settings(max_examples=count, derandomize=True, database=None, deadline=None)


@st.composite
def delimited(draw, rows, encoding):
    def pick(*choices):
        return draw(st.sampled_from(choices))

    marks = str.maketrans(",.", pick(",.", ".,", " ,", "'."))
    grouping, truths = pick("", ","), pick(("false", "true"), ("N", "Y"), ("0", "1"))
    day = pick("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y")
    clock = pick(" %H:%M:%S", " %I:%M:%S %p")

    def number(value):
        return format(value, f"{grouping}f" if isinstance(value, Decimal) else grouping).translate(marks)

    spell = [
        number,
        str,
        number,
        lambda moment: moment.strftime(day),
        lambda moment: moment.strftime(day + clock),
        truths.__getitem__,
    ]
    lines = [[pick(str, str.upper, " {} ".format)(name) for name in COLUMNS]]
    lines += [
        ["" if cell is None else how(cell) for how, cell in zip(spell, row, strict=True)] for row in rows
    ]
    order = draw(st.permutations(range(len(COLUMNS))))
    text = io.StringIO()
    quoting = pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    writer = csv.writer(text, delimiter=pick(*",;\t|"), lineterminator=pick("\n", "\r\n"), quoting=quoting)
    writer.writerows(pick([], [["A report"], []]) + [[line[index] for index in order] for line in lines])
    return text.getvalue().encode(encoding)


@st.composite
def savings(draw, rows, encoding):
    records = [dict(zip(COLUMNS, row, strict=True)) for row in rows]
    others = [
        lambda: "\n".join(json.dumps(record, default=str) for record in records).encode(),
        lambda: json.dumps(records, default=str, indent=1).encode(),
        lambda: parquet({name: [record[name] for record in records] for name in COLUMNS}),
        lambda: workbook([list(COLUMNS), *rows]),
    ]
    saved = draw(delimited(rows, encoding) | st.sampled_from(others).map(lambda save: save()))
    return draw(st.sampled_from([bytes, gzip.compress, lambda data: zipped({"a": data})]))(saved)


def reads_back(gate, data):
    rows = [*data.draw(tables), WITNESS]
    encoding = data.draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    content = data.draw(savings(rows, encoding))
    outcome = gate(content, COLUMNS, max_quarantine="0%")
    if encoding in ("utf-8", "cp1252") and "`read.encoding`" in outcome.holds.get("readable", ""):
        # Detection may give up on text this dense with signs. The setting that it names must settle it.
        outcome = gate(content, COLUMNS, max_quarantine="0%", read={"encoding": encoding})
    assert not outcome.holds
    assert outcome.read(outcome.gated.units[0].file) == rows


PIECES = [
    b"id",
    b"note",
    b",",
    b";",
    b'"',
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"\xc3\xa9",
    b"1",
    b" ",
    b"\\",
    b"\x1a",
]
PIECES += [b"{", b"}", b"[", b"]", b'"id":', b"\xff\xfe", b"\xef\xbb\xbf", b"#"]
SOUND = [
    parquet({"id": [1, 2], "note": ["a", None]}),
    workbook([["id"], [1]]),
    gzip.compress(b"id\n1\n", mtime=0),
]
noise = st.lists(st.sampled_from(PIECES), max_size=25).map(b"".join)


@st.composite
def damaged(draw):
    data = bytearray(draw(st.sampled_from(SOUND)))
    for _ in range(draw(st.integers(1, 3))):
        data[draw(st.integers(0, len(data) - 1))] = draw(st.integers(0, 255))
    return bytes(data)


starts = st.sampled_from([b"", b"id,note\n", b"id\r\n", b'{"id": 1}\n', b'[{"id": 1},'])
any_bytes = st.binary(max_size=60) | st.builds(bytes.__add__, starts, noise) | damaged()


def is_accounted_for(gate, content):
    outcome = gate(content, {"id": "int", "note": "text"})
    if "readable" in outcome.holds:
        assert outcome.findings.detected == {}
        assert "CSV Error" not in outcome.holds["readable"], "the engine was given an unsound line"
        return
    assert len(outcome.raw) == outcome.gated.received == len(outcome.rows) + len(outcome.quarantine)
    assert all(reasons and record is not None for _, reasons, record in outcome.quarantine)


@examples(15)
@given(st.data())
def test_a_table_in_any_spelling_reads_back_the_same(gate, data):
    reads_back(gate, data)


@examples(40)
@given(any_bytes)
def test_any_bytes_are_held_or_accounted_for(gate, content):
    is_accounted_for(gate, content)


@pytest.mark.slow
@examples(sampled(200))
@given(st.data())
def test_many_more_spellings(gate, data):
    reads_back(gate, data)


@pytest.mark.slow
@examples(sampled(700))
@given(any_bytes)
def test_many_more_bytes(gate, content):
    is_accounted_for(gate, content)
