"""What counts as normal, and how that changes."""

import json
import math
import sys
from dataclasses import asdict, replace
from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lakegate.checks.learned import check_skips, days_off, describe
from lakegate.checks.learned.days_off import is_holiday
from lakegate.project import Feed
from lakegate.project.fields import Misplaced


def hits(day, rows=500, ms="ms"):
    return f"""SELECT id, {ms} AS ms
               FROM (SELECT {day} * 10000 + i AS id, 100 + (97 * noise(i, {day}))::INT AS ms
                     FROM range({rows + day * 7 % 11}) r(i))"""


def weekly(day, factor=1):
    return hits(day, round(factor * (150 if day % 7 >= 5 else 600)))


@pytest.fixture(scope="module")
def steady(timeline):
    return timeline(dated=True).fill(hits, 15)


@pytest.fixture(scope="module")
def office(timeline):
    return timeline(dated=True).fill(weekly, 21)


def test_nothing_is_judged_on_fewer_than_five_deliveries(steady):
    feed = steady.copy()
    feed.history = feed.history[:4]
    [result] = feed.results(feed.profiled(hits(4, rows=1), 4))
    assert (result.status, result.message) == (
        "skipped",
        "skipped: learning needs 5 published deliveries, and has 4",
    )
    feed.publish(hits(4))
    assert "volume" in feed.holds(hits(5, rows=1))


def test_profiles_of_another_version_are_no_baseline(steady):
    feed = steady.copy()
    feed.history = [replace(batch, profile={"version": 0}) for batch in feed.history]
    assert [result.status for result in feed.results(feed.profiled(hits(15), 15))] == ["skipped"]


SHIFTS = [
    {"rows": 1500},
    {"rows": 100},
    {"ms": "ms * 1000"},
    {"ms": "-ms"},
    {"ms": "7"},
    {"ms": "if(ms % 2 = 0, NULL, ms)"},
]


@pytest.mark.parametrize("shift", SHIFTS, ids=str)
def test_one_approval_accepts_a_new_level(steady, shift):
    feed = steady.copy()
    assert feed.publish(hits(15, **shift))
    feed.fill(lambda day: hits(day, **shift), 3)


@pytest.mark.parametrize("shift", SHIFTS, ids=str)
def test_time_releases_nothing(steady, shift):
    christmas = 347
    assert all(steady.holds(hits(day, **shift), day) for day in (15, 20, christmas))


@pytest.mark.parametrize("shift", SHIFTS, ids=str)
def test_one_approval_does_not_make_a_fault_normal(steady, shift):
    feed = steady.copy()
    feed.publish(hits(15, **shift))
    assert feed.fill(hits, 3).holds(hits(19, **shift))


def test_the_old_level_is_strange_once_the_new_one_has_settled(steady):
    feed = steady.copy()
    feed.publish(hits(15, rows=1500))
    assert feed.fill(lambda day: hits(day, rows=1500), 5).holds(hits(21)) == {"volume"}


def test_volume_is_compared_with_the_same_weekday(office):
    assert office.holds(weekly(21, 0.6)) == {"volume"}
    assert not office.failures(weekly(26), 26)
    assert office.holds(hits(26, 600), 26) == {"volume"}


def test_a_weekday_as_quiet_as_a_weekend_only_warns(office):
    assert office.failures(hits(21, 150)) == {"volume": "warn"}


def test_a_holiday_releases_no_fall_that_is_already_held(office):
    may_day = 109
    assert office.holds(hits(may_day, 350), may_day) == {"volume"}


def test_one_approval_moves_a_whole_weekly_cycle(office):
    feed = office.copy()
    assert feed.publish(weekly(21, 3)) == {"learned volume"}
    feed.fill(lambda day: weekly(day, 3), 15)


def test_growth_is_expected_and_a_fall_is_not(timeline):
    feed = timeline().fill(lambda day: hits(day, round(100 * 1.2**day)), 12)
    assert feed.holds(hits(12, round(100 * 1.2**10))) == {"volume"}


def test_a_date_that_starts_again_is_no_change_of_unit(timeline):
    def delivery(day):
        return f"SELECT *, {(day + 20) % 31 + 1} AS day, {(day + 20) // 31 + 3} AS month FROM ({hits(day)})"

    assert not timeline().fill(delivery, 11).failures(delivery(11))


def test_an_empty_delivery_only_warns_where_it_is_allowed(steady):
    empty = f"FROM ({hits(15)}) LIMIT 0"
    assert steady.failures(empty) == {"volume": "hold"}
    feed = steady.copy(allow_empty=True)
    assert feed.failures(empty) == {"volume": "warn"}
    feed.publish(empty)
    assert not feed.failures(hits(16))


@pytest.mark.parametrize(
    "sunday", [date(2008, 3, 23), date(2019, 4, 21), date(2024, 3, 31), date(2038, 4, 25)]
)
def test_easter_is_a_holiday(sunday):
    days = [sunday + timedelta(offset) for offset in range(-7, 4)]
    assert [(day - sunday).days for day in days if is_holiday(day)] == [-2, -1, 0, 1]


@pytest.mark.parametrize(
    ("first", "last"),
    [
        pytest.param(date(2026, 5, 23), date(2026, 5, 25), id="Monday"),
        pytest.param(date(2023, 7, 1), date(2023, 7, 4), id="Tuesday"),
        pytest.param(date(2024, 5, 1), date(2024, 5, 1), id="Wednesday"),
        pytest.param(date(2026, 11, 26), date(2026, 11, 29), id="Thursday"),
        pytest.param(date(2026, 5, 1), date(2026, 5, 3), id="Friday"),
        pytest.param(date(2021, 12, 24), date(2022, 1, 2), id="Christmas to New Year"),
    ],
)
def test_a_holiday_lengthens_the_weekend_next_to_it(first, last):
    days = [first + timedelta(offset) for offset in range(-1, (last - first).days + 2)]
    assert [day for day in days if not is_holiday(day)] == [days[0], days[-1]]


def test_a_day_beyond_the_calendars_is_no_holiday():
    assert not is_holiday(date.min) and not is_holiday(date(9999, 7, 4))


def test_a_fall_on_a_holiday_only_warns_and_is_no_precedent(office):
    feed, presidents_day = office.copy().fill(weekly, 14), 35
    assert feed.failures(weekly(presidents_day, 0.6)) == {"volume": "warn"}
    feed.publish(weekly(presidents_day, 0.6))
    assert feed.holds(weekly(presidents_day + 1, 0.8)) == {"volume"}
    assert feed.fill(weekly, 6).holds(weekly(presidents_day + 7, 0.6)) == {"volume"}


def test_the_calendars_are_not_loaded_for_a_feed_that_has_had_no_fall(office, monkeypatch):
    days_off._days_off.cache_clear()
    monkeypatch.setitem(sys.modules, "holidays", None)  # Importing it would now fail.
    assert not office.failures(weekly(21))


@pytest.mark.parametrize(
    ("learn", "expected"),
    [
        ("hold", {"volume": "hold", "ms.size": "hold", "ms.largest": "hold"}),
        ("warn", {"volume": "warn", "ms.size": "warn", "ms.largest": "warn"}),
        ("off", {}),
        ({"skip": ["volume", "ms.size"]}, {"ms.largest": "hold"}),
        ({"skip": ["size", "largest"]}, {"volume": "hold"}),
        ({"skip": ["ms"]}, {"volume": "hold"}),
    ],
)
def test_checks_can_be_lowered_and_switched_off(steady, learn, expected):
    failures = steady.copy(learn=learn).failures(hits(15, 200, "ms * 1000"))
    assert {name: failures[name] for name in failures.keys() - {"ms.range", "ms.precision"}} == expected


@pytest.mark.parametrize(
    ("entry", "new_columns", "hint"),
    [
        ("volumes", "add", "`volume`"),
        ("price.null", "add", "`nulls`"),
        ("prices.nulls", "add", "`price`"),
        ("price.volume", "add", "not a metric of a column"),
        ("other", "ignore", "neither a metric nor a declared column"),
    ],
)
def test_a_skip_that_switches_nothing_off_is_refused(entry, new_columns, hint):
    def feed(*skip):
        columns = {"price": "float", "a.b": "text"}
        return Feed.model_validate({"columns": columns, "new_columns": new_columns, "learn": {"skip": skip}})

    check_skips(feed("volume", "nulls", "price", "price.size", "a.b", "a.b.nulls"))
    with pytest.raises(Misplaced, match=hint):
        check_skips(feed(entry))


def test_what_was_learned_is_what_is_enforced(steady):
    learned = {result.name: result for result in describe(steady.feed, steady.history)}
    assert {
        "learned duplicates",
        "learned ms.size",
        "learned ms.nulls",
        "learned ms.largest",
    } <= learned.keys()
    fewest = learned["learned volume"].low
    assert not steady.holds(f"FROM ({hits(15)}) LIMIT {fewest}")
    assert steady.holds(f"FROM ({hits(15)}) LIMIT {fewest - 10}") == {"volume"}


VALUES = [
    *(
        "NULL",
        "0",
        "i",
        "-i",
        "i % 3",
        "1.7e308 * (1 - i % 2 * 2)",
        "5e-324 * i",
        "'nan'::DOUBLE",
        "pow(9, i)",
    ),
    *("''", "'k' || i", "i::VARCHAR", "[i]", "'infinity'::DATE", "DATE '0001-01-01' + i::INT * 9000000"),
    "['infinity', '-infinity', '2026-01-01'][i % 3 + 1]::TIMESTAMP",
]


@pytest.fixture(scope="module")
def oddities(timeline):
    feed = timeline()
    shapes = [
        f"SELECT 'k' || i AS k, {value} AS a, {VALUES[(n + rows) % len(VALUES)]} AS b FROM range({rows}) r(i)"
        for n, value in enumerate(VALUES)
        for rows in (1, 30)
    ]
    return feed, [feed.profiled(shape, 0) for shape in [*shapes, "SELECT 1 AS z", "SELECT 1 AS a LIMIT 0"]]


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.data())
def test_any_history_gives_finite_results(oddities, data):
    feed, deliveries = oddities
    kinds = data.draw(st.lists(st.sampled_from(deliveries), min_size=1, max_size=3))
    history = data.draw(st.lists(st.sampled_from(kinds), min_size=5, max_size=16))
    waived = st.sampled_from([(), ("learned volume", "learned a.size", "learned a.nulls")])
    feed.history = [replace(batch, waived=data.draw(waived)) for batch in history]
    for result in feed.results(data.draw(st.sampled_from(deliveries))) + describe(feed.feed, feed.history):
        json.dumps(asdict(result) | {"reason": result.reason.to_json()}, allow_nan=False)
        assert result.message
        assert not result.is_bad or math.isfinite(result.baseline)


def test_a_long_baseline_is_the_same_from_profiles_alone(project, monkeypatch):
    project.define(f={"columns": {"n": "int"}, "learn": "warn", "as_of": "_file::date", "resend": "replaces"})

    def drop(day, rows):
        project.drop("f", f"2026-03-{day:02}", [{"n": day * 100 + number} for number in range(rows)])

    for day in range(1, 14):
        drop(day, 20 + day % 5)
    project.lake.run()
    project.lake.recall("f/2026-03-02", "wrong")
    drop(3, 60)
    drop(14, 300)

    def learned_checks():
        deliveries = project.lake.run(dry_run=True).deliveries
        return [(check.name, check.message, check.low, check.high) for check in deliveries[-1].checks]

    from_profiles = learned_checks()
    monkeypatch.setattr("lakegate.pipeline.baselines._IN_FULL", 56)
    assert from_profiles == learned_checks()
    assert "12 " in from_profiles[-1][1]
