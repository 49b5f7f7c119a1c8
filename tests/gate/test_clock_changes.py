"""Two times that were sent never become one."""

import io
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow
import pyarrow.parquet
import pytest


@pytest.mark.parametrize("formats", [[], ["%Y-%m-%d %H:%M"]])
@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("America/New_York", "2026-11-01"),
        ("America/New_York", "2026-03-08"),
        ("Australia/Lord_Howe", "2026-04-05"),
        ("America/Santiago", "2026-09-06"),
        ("Asia/Tokyo", "2026-03-29"),
    ],
)
def test_only_the_local_times_that_occur_once_are_read(gate, zone, day, formats):
    start = datetime.fromisoformat(day) - timedelta(days=1)
    sent = [start + timedelta(minutes=15 * step) for step in range(3 * 96)]
    instants = [
        {time.replace(tzinfo=ZoneInfo(zone), fold=fold).astimezone(UTC) for fold in (0, 1)} for time in sent
    ]
    content = "at\n" + "".join(f"{time:%Y-%m-%d %H:%M}\n" for time in sent)
    outcome = gate(content, {"at": {"type": "timestamptz", "formats": formats}}, read={"timezone": zone})
    assert outcome.values == [f"{min(both):%Y-%m-%d %H:%M:%S}+00" for both in instants if len(both) == 1]
    assert all("twice or skip" in reasons[0] for reasons in outcome.reasons.values())
    assert bool(outcome.reasons) == (zone != "Asia/Tokyo")


def test_offsets_keep_the_repeated_hour_apart_only_in_a_timestamptz(gate):
    content = "at\n2026-10-25T01:30+01:00\n2026-10-25T01:30Z\n2026-10-25T02:30Z\n"
    read = {"timezone": "Europe/London"}
    assert len(set(gate(content, {"at": "timestamptz"}, read=read).values)) == 3
    outcome = gate(content, {"at": "timestamp"}, read=read)
    assert outcome.values == ["2026-10-25 02:30:00"]
    assert "`timestamptz` keeps both apart" in outcome.reasons[2][0]


def test_a_delivery_of_the_first_rules_keeps_its_repeated_hour(gate):
    recorded = {"format": "csv", "encoding": "utf-8", "delimiter": ",", "header_row": 1}
    outcome = gate(
        "at\n2026-10-25 02:30\n", {"at": "timestamptz"}, read={"timezone": "CET"}, recorded=recorded
    )
    assert outcome.values == ["2026-10-25 01:30:00+00"]


@pytest.mark.parametrize("formats", [[], ["%Y-%m-%d %H:%M:%S.%n"]])
def test_nanoseconds_in_text_are_quarantined_by_name(gate, formats):
    content = "at\n2026-03-01 10:00:00.123456000\n2026-03-01 10:00:00.123456001\n"
    outcome = gate(content, {"at": {"type": "timestamp", "formats": formats}})
    assert outcome.values == ["2026-03-01 10:00:00.123456"]
    assert "nanoseconds" in outcome.reasons[3][0]


@pytest.mark.parametrize("is_int96", [True, False])
def test_nanoseconds_in_parquet_are_kept_as_text_or_quarantined(gate, is_int96):
    times = pyarrow.array([1_000_000_007, None, -1, 2_000_000_000], pyarrow.timestamp("ns"))
    table, saved = pyarrow.table({"at": times, "n": [1, 2, 3, 4]}), io.BytesIO()
    pyarrow.parquet.write_table(table, saved, use_deprecated_int96_timestamps=is_int96, row_group_size=3)
    typed = gate(saved.getvalue(), {"at": "timestamp", "n": "int"})
    assert typed.rows == [(None, "2"), ("1970-01-01 00:00:02", "4")]
    assert "nanoseconds" in typed.reasons[1][0]
    texts = ["1970-01-01 00:00:01.000000007", None, "1969-12-31 23:59:59.999999999", "1970-01-01 00:00:02"]
    assert gate(saved.getvalue()).values == [row["at"] for row in typed.raw] == texts


def test_an_int96_date_beyond_the_range_of_nanoseconds_is_read(gate):
    table, saved = pyarrow.table({"at": [datetime(9999, 12, 31), datetime(1, 1, 2)]}), io.BytesIO()
    pyarrow.parquet.write_table(table, saved, use_deprecated_int96_timestamps=True)
    assert gate(saved.getvalue(), {"at": "timestamp"}).values == [
        "9999-12-31 00:00:00",
        "0001-01-02 00:00:00",
    ]


def test_an_abbreviation_of_a_zone_is_not_guessed(gate):
    column = {"type": "timestamptz", "formats": ["%d %b %Y %H:%M%Z", "%d %b %Y %H:%M %Z %z"]}
    unclear = ["BST", "bst", "CST", "PST", "PDT", "IST", "EST", "EDT", "CET", "CEST", "WET", "MIT"]
    clear = ["GMT", "UTC", "Etc/UTC", "Africa/Accra", " BST +0000"]
    outcome = gate("at\n" + "".join(f"1 Oct 2026 12:00{zone}\n" for zone in clear + unclear), {"at": column})
    assert outcome.values == ["2026-10-01 12:00:00+00"] * len(clear)
    assert ["abbreviates its zone" in reason for [reason] in outcome.reasons.values()] == [True] * len(
        unclear
    )
    for zone in ("BST", "cst", "IST", "PST", "AST"):
        with pytest.raises(ValueError, match="is not a time zone"):
            gate.schema(read={"timezone": zone})


def test_an_offset_in_a_format_may_be_z(gate):
    columns = {"at": {"type": "timestamptz", "formats": ["%d.%m.%Y %H:%M%z"]}}
    outcome = gate(
        "at\n01.03.2026 09:00Z\n01.03.2026 10:00+01:00\n", columns, read={"timezone": "Asia/Tokyo"}
    )
    assert outcome.values == ["2026-03-01 09:00:00+00"] * 2


def test_the_times_in_a_contract_are_in_read_timezone(gate):
    columns = {
        "a": {"type": "timestamptz", "min": "2026-03-01", "max": "2026-07-01 12:00:00"},
        "b": {"type": "timestamptz", "values": ["2026-03-01 10:00:00", "2026-03-01T12:00:00+00:00"]},
        "c": {"type": "timestamp", "max": "2026-03-01T09:00:00Z"},
    }
    good = ["2026-03-01 00:00,2026-03-01 10:00,2026-03-01 10:00", "2026-07-01 12:00,2026-03-01 13:00,"]
    bad = ["2026-02-28 23:59,,", "2026-07-01 12:01,,", ",2026-03-01 11:00,", ",,2026-03-01 10:01"]
    settings = {"read": {"timezone": "Europe/Oslo"}, "checks": [{"complete": "b"}]}
    outcome = gate("\n".join(["a,b,c", *good, *bad]), columns, **settings)
    assert list(outcome.reasons) == [4, 5, 6, 7] and not outcome.holds
