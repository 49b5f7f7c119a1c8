"""Avro and ORC."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow
import pytest
from gating import avro, orc

TYPES = {
    "n": ("long", 2**62, "int"),
    "price": (
        {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 2},
        Decimal("1.10"),
        "decimal(20,2)",
    ),
    "day": ({"type": "int", "logicalType": "date"}, date(9999, 12, 31), "date"),
    "at": (
        {"type": "long", "logicalType": "timestamp-micros"},
        datetime(2026, 3, 1, 9, tzinfo=UTC),
        "timestamptz",
    ),
    "ratio": ("float", 0.1, "float"),
    "tags": ({"type": "array", "items": "string"}, ["é"], "json"),
}
AS_TEXT = (str(2**62), "1.10", "9999-12-31", "2026-03-01 09:00:00+00", "0.1", '["é"]')
COLUMNS = {name: declared for name, (_, _, declared) in TYPES.items()}
VALUES = {name: [value, None] for name, (_, value, _) in TYPES.items()}
FILES = {
    **{
        f"avro {codec}": avro(VALUES, {name: one[0] for name, one in TYPES.items()}, codec)
        for codec in ("null", "deflate", "snappy", "zstandard")
    },
    **{f"orc {codec}": orc(VALUES, codec) for codec in ("uncompressed", "zlib", "snappy", "zstd")},
}


@pytest.mark.parametrize("name", FILES)
def test_values_keep_their_types(gate, name):
    outcome = gate(FILES[name], COLUMNS)
    assert outcome.rows == [AS_TEXT, (None,) * len(TYPES)]
    assert (outcome.findings.repairs, outcome.findings.detected["format"]) == ((), name.split()[0])
    assert [(row["price"], row["_line"]) for row in outcome.raw] == [("1.10", 1), (None, 2)]


@pytest.mark.parametrize("name", ["avro deflate", "orc zlib"])
def test_a_file_that_is_cut_short_or_too_wide_is_held(gate, name):
    assert "cut short" in gate(FILES[name][:-20], COLUMNS).holds["readable"]
    assert "limits.columns" in gate(FILES[name], limits={"columns": 3}).holds["readable"]
    assert "decompressed_size" in gate(FILES[name], limits={"decompressed_size": 9}).holds["readable"]


def test_a_union_a_named_type_and_nanoseconds_in_avro(gate):
    place = {"type": "record", "name": "place", "fields": [{"name": "town", "type": "string"}]}
    types = {"either": ["long", "string"], "home": place, "work": "place"}
    types["at"] = {"type": "long", "logicalType": "local-timestamp-nanos"}
    values = {"either": [7, "x"], "home": [None] * 2, "work": [{"town": "Oslo"}] * 2, "at": [1000, 1001]}
    columns = {"either": "text", "town": {"aliases": ["work.town"]}, "at": "timestamp"}
    outcome = gate(avro(values, types), columns, new_columns="ignore")
    assert outcome.rows == [("7", "Oslo", "1970-01-01 00:00:00.000001")]
    assert "nanoseconds" in outcome.reasons[2][0]


def test_orc_keeps_nanoseconds_apart_and_says_what_it_cannot_read(gate):
    fine = orc({"at": pyarrow.array([1000, 1001], pyarrow.timestamp("ns"))})
    assert list(gate(fine, {"at": "timestamp"}).reasons) == [2]
    assert "Ask for Parquet" in gate(orc({"at": [datetime(9999, 12, 31)]})).holds["readable"]


def test_files_of_no_records_are_empty_deliveries(gate):
    for content in (avro({"n": []}, {"n": "long"}), orc({"n": pyarrow.array([], "int64")})):
        assert list(gate(content, {"n": "int"}).holds) == ["empty"]


def test_text_that_begins_like_them_is_text(gate):
    assert gate("ORCID,name\n1,Ann\n").rows == [("1", "Ann")]
