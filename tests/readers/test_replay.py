"""A replay reads a delivery with the settings that were recorded for it."""

import gzip
import io
import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from gating import Outcome, workbook

from lakegate.gate import GateTask, Part
from lakegate.project import Feed, Limits

ITEMS = {"id": "int", "name": "text"}
CSV = {"format": "csv", "encoding": "utf-8", "delimiter": ",", "header_row": 1}
JSON = {"format": "json", "encoding": "utf-8"}
SHEETS = workbook([["Read me"]], [[9, "cog"], ["id", "name"], [1, "nut"]], [["name", "code"], ["pin", "p2"]])

# The content, the columns, `detected` as the first release wrote it, and the rows that it published.
FIRST_RELEASE = {
    "a record above the header": (b"9,cog\nid,name\n1,nut\n", ITEMS, CSV | {"header_row": 2}, [("1", "nut")]),
    "a sep line and a title": (
        gzip.compress(b"sep=;\nStock;March\nid;name\n1;nut\n"),
        ITEMS,
        CSV | {"delimiter": ";", "header_row": 3, "compression": "gzip"},
        [("1", "nut")],
    ),
    "a record above a sheet's header": (
        SHEETS,
        ITEMS,
        {"format": "xlsx", "sheet": "S2", "header_row": 2},
        [("1", "nut")],
    ),
    "cp1252": (b"id,name\n1,\xe9crou\n", ITEMS, CSV | {"encoding": "cp1252"}, [("1", "écrou")]),
    "cp1252 that detection misses": (b"name\n\x805\n", None, CSV | {"encoding": "cp1252"}, [("€5",)]),
    "garbled cp1252": (
        b"id,name\n1,\xe9t\xe9 \xe0 No\xebl caf\xe9\xc9" + b" \xe9t\xe9" * 3 + b"\n",
        ITEMS,
        CSV | {"encoding": "cp1252"},
        [("1", "été à Noël caféÉ été été été")],
    ),
    "a stray byte": (b"id,name\n1,\xc3\xa9crou\n2,\xff\n", ITEMS, CSV, [("1", "écrou")]),
    "a byte order mark": (
        b"\xef\xbb\xbfid,name\n1,nut\n",
        ITEMS,
        CSV | {"encoding": "utf-8-sig"},
        [("1", "nut")],
    ),
    "a record taken for a wrapper": (
        b'{"invoice": 3, "a.parts": [{"id": 1, "name": "nut"}]}',
        None,
        JSON | {"records": "a.parts"},
        [("1", "nut")],
    ),
    "two lists taken for a record": (
        b'{"a": [{"id": 1}], "b": [{"id": 2}]}',
        None,
        JSON | {"format": "jsonl"},
        [('[{"id":1}]', '[{"id":2}]')],
    ),
}


def replay(gate, content, recorded, columns, **settings):
    stored = gate.engine.storage.receive(io.BytesIO(content), "raw")
    feed = Feed.model_validate(
        {"columns": columns or {}, "max_quarantine": "100%", "learn": "off", **settings}
    )
    as_stored = json.loads(json.dumps(recorded))
    part = Part(stored, "sent.dat", as_stored)
    [outcome] = gate.engine.run(GateTask("f", feed, (part,), datetime(2026, 3, 1, tzinfo=UTC), Limits()))
    return Outcome(gate.engine, stored, *outcome)


@pytest.mark.parametrize("case", FIRST_RELEASE)
def test_what_the_first_release_published_is_read_as_it_was(gate, case):
    content, columns, recorded, rows = FIRST_RELEASE[case]
    outcome = replay(gate, content, recorded, columns)
    received = len(rows) + (case == "a stray byte")
    assert (outcome.rows, outcome.gated.received, outcome.holds) == (rows, received, {})
    assert "encoding" not in outcome.results
    raw = replace(outcome, findings=replace(outcome.findings, detected=recorded)).raw
    assert (len(raw), next(iter(raw[0].values()))) == (received, rows[0][0])

    again = replay(gate, content, outcome.findings.detected, columns)
    assert (again.rows, again.findings.detected) == (rows, outcome.findings.detected)
    assert again.gated.received == received


@pytest.mark.parametrize(
    "content",
    [
        b"Stock\n9,cog\n\nid,name\n1,\xe9crou\n",
        b"id^name\n1^nut\n",
        b'{"page": 1, "parts": [{"id": 1, "name": "nut"}]}',
        b'{"id": 1, "name": "kit", "parts": [{"code": 2}]}',
        SHEETS,
    ],
    ids=["text", "rare delimiter", "wrapper", "lone record", "workbook"],
)
@pytest.mark.parametrize(
    "edited", [ITEMS, None, {"code": "int", "name": "text"}], ids=["same", "none", "other"]
)
def test_a_replay_reads_as_the_first_reading_did_whatever_the_columns(gate, content, edited):
    first = gate(content, ITEMS)
    again = replay(gate, content, first.findings.detected, edited)
    assert (again.findings.detected, again.raw) == (first.findings.detected, first.raw)
    assert (again.gated.received, again.quarantine) == (first.gated.received, first.quarantine)
    assert again.results.get("encoding") == first.results.get("encoding")


@pytest.mark.parametrize(
    ("content", "read", "rows"),
    [
        (b"id,name\n1,Plze\xf2\n", {"encoding": "cp1250"}, [("1", "Plzeň")]),
        (b"id,name\n1,\xe9crou\n", {"encoding": "cp1252"}, [("1", "écrou")]),
        (b"9,cog\nid,name\n1,nut\n", {"header_row": 2}, [("1", "nut")]),
        (b"id;name;\n1;a,b\n\nid,name\n", {"delimiter": ";"}, [("1", "a,b")]),
        (b'{"a": [{"id": 1, "name": "nut"}], "b": [{"id": 2}]}', {"records": "b"}, [("2", None)]),
        (SHEETS, {"sheet": "S3"}, [(None, "pin", "p2")]),
    ],
    ids=["encoding", "the guess confirmed", "header_row", "delimiter", "records", "sheet"],
)
def test_a_declared_setting_wins_over_the_recorded_one(gate, content, read, rows):
    outcome = replay(gate, content, gate(content, ITEMS).findings.detected, ITEMS, read=read)
    assert (outcome.rows, "encoding" in outcome.results) == (rows, False)
    assert outcome.findings.detected == gate(content, ITEMS, read=read).findings.detected


def test_a_recorded_header_may_lie_below_where_one_is_looked_for(gate):
    content = b"note\n" * 150 + b"id,name\n1,nut\n"
    recorded = gate(content, ITEMS, read={"header_row": 151}).findings.detected
    assert replay(gate, content, recorded, ITEMS).rows == [("1", "nut")]
