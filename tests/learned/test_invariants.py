"""Faults in a few rows, against what history never broke."""

import json
from dataclasses import replace

import pytest
from ruamel.yaml import YAML

from lakegate.checks import audit
from lakegate.checks.learned import settled_checks
from lakegate.project import Check

TODAY = 12


def orders(day):
    return f"""
        SELECT {day} * 1000 + i AS id,
               TIMESTAMP '2026-01-12 07:00' + to_days({day}) + to_minutes(i * 3) AS placed,
               ['web', 'app', 'phone'][1 + floor(noise(i, 'a{day}') * 3)::INT] AS shop,
               printf('AB-%04d', item) AS sku, 'Item number ' || item AS "item name",
               'c' || floor(noise(i, 'g{day}') * 1e5)::INT AS customer,
               round(20 + 80 * noise(i, 'c{day}'), 3) AS price,
               round(price * (0.5 + 0.4 * noise(i, 'd{day}')), 3) AS cost
        FROM (SELECT i, floor(noise(i, 'b{day}') * 40)::INT AS item FROM range(300) r(i))"""


def meters(day):
    return f"""
        SELECT i AS n, 'meter ' || i AS meter, 'street ' || i % 50 AS street,
               1000 + i * 20 + {day} * (5 + i % 7) AS total, round(50 + noise(i, {day}) * 50, 3) AS load
        FROM range(300) r(i)"""


@pytest.fixture(scope="module")
def events(timeline):
    return timeline(dated=True).fill(orders, TODAY)


@pytest.fixture(scope="module")
def roll(timeline):
    return timeline().fill(meters, TODAY)


def harmed(delivery, column, value, rows="id % 30 = 7"):
    return f'SELECT * REPLACE (if({rows}, {value}, "{column}") AS "{column}") FROM ({delivery})'


def found(feed, select, check):
    results = feed.results(feed.profiled(select, len(feed.history)))
    return next(result for result in results if result.name == f"learned {check}")


NOW = orders(TODAY)
IN_TEN_ROWS = {
    "price.nulls": harmed(NOW, "price", "NULL"),
    "cost.negatives": harmed(NOW, "cost", "-cost"),
    "cost.zeros": harmed(NOW, "cost", "0"),
    "price.range": harmed(NOW, "price", "price + 200"),
    "price.constant": harmed(NOW, "price", "99.999"),
    "price.precision": harmed(NOW, "price", "floor(price / 10) * 10 + 11"),
    "price.order": harmed(NOW, "cost", "price + 1"),
    "shop.values": harmed(NOW, "shop", "'fax'"),
    "sku.case": harmed(NOW, "sku", "lower(sku)"),
    "sku.separators": harmed(NOW, "sku", "replace(sku, '-', '_')"),
    "sku.width": harmed(NOW, "sku", "replace(sku, '-00', '-')"),
    "item name.spelling": harmed(NOW, "item name", """replace("item name", 'num', 'Num')"""),
    "item name.dependency": harmed(NOW, "item name", "'Item number ' || (id % 7 + 50)"),
    "placed.offset": harmed(NOW, "placed", "placed + INTERVAL 1 DAY"),
    "placed.hours": harmed(NOW, "placed", "placed::DATE + INTERVAL 3 HOUR"),
    "duplicates": f"{NOW} UNION ALL FROM ({NOW}) WHERE id % 30 = 7",
    "repeat": f"""
        FROM ({NOW}) WHERE id % 30 <> 7 UNION ALL
        SELECT * REPLACE (id + 1000 AS id, placed + INTERVAL 1 DAY AS placed)
        FROM ({orders(TODAY - 1)}) WHERE (id + 1000) % 30 = 7""",
}


@pytest.mark.parametrize("check", IN_TEN_ROWS)
def test_ten_rows_in_three_hundred_are_held_and_shown(events, check):
    result = found(events, IN_TEN_ROWS[check], check)
    assert result.holds
    with events.engine.session() as session:
        ids = [id for (id,) in session.rows(f"SELECT id FROM {session.read(result.evidence)}")]
    assert len(ids) == result.failing and len(result.sample) == 5
    assert sum(id % 30 == 7 for id in ids) == 10 and len(ids) <= 13


def test_a_message_gives_the_rows_and_the_history(events):
    result = found(events, IN_TEN_ROWS["cost.negatives"], "cost.negatives")
    assert result.message == (
        "cost is negative in 10 of 300 rows, against none in 12 earlier deliveries; a change of sign?"
    )


def test_no_value_reaches_the_catalog(events):
    result = found(events, harmed(NOW, "customer", "'c123'"), "customer.constant")
    assert "`c123`" in result.message
    assert "c123" not in f"{result.reason.without_values()} {result.limit}"


def test_a_whole_day_in_another_zone_is_held(events):
    assert "placed.offset" in events.holds(harmed(NOW, "placed", "placed + INTERVAL 2 HOUR", "true"))


def test_an_hour_is_allowed_when_the_clocks_change(timeline):
    def shifted(day):
        return harmed(orders(day), "placed", "placed - INTERVAL 1 HOUR", "true")

    feed, late_march = timeline(dated=True), 76
    for day in range(late_march - 9, late_march):
        feed.publish(orders(day), day)
    assert not feed.failures(shifted(late_march), late_march)


def test_day_and_month_swapped_are_held_with_no_date_to_go_by(timeline):
    def delivery(day, date=None):
        return (
            f"SELECT DATE '{date or f'2026-03-{day + 1:02}'}' AS day, noise(i, {day}) AS x FROM range(9) r(i)"
        )

    assert timeline().fill(delivery, 6).holds(delivery(6, "2026-07-03")) == {"day.dates"}


LATER = meters(TODAY)
OF_ENTITIES = {
    "total.falls": harmed(LATER, "total", "total - 100", "n % 30 = 7"),
    "street.changes": harmed(LATER, "street", "'street ' || (n + 1) % 50", "n % 30 = 7"),
    "total.changes": harmed(LATER, "total", "total - 5 - n % 7", "n % 30 = 7"),
    "repeat": f"FROM ({LATER}) WHERE n % 30 <> 7 UNION ALL FROM ({meters(TODAY - 1)}) WHERE n % 30 = 7",
    "keys": f"FROM ({LATER}) WHERE n % 30 <> 7",
}


@pytest.mark.parametrize("check", OF_ENTITIES)
def test_ten_entities_in_three_hundred_are_held_and_shown(roll, check):
    result = found(roll, OF_ENTITIES[check], check)
    assert (result.holds, result.failing) == (True, 10)
    assert [row["n"] for row in result.sample] == ["7", "37", "67", "97", "127"]


def test_a_fall_is_shown_beside_the_earlier_value(roll):
    row = found(roll, OF_ENTITIES["total.falls"], "total.falls").sample[0]
    assert (row["meter"], row["total"], row["total before"]) == ("meter 7", "1100", "1195")


def test_a_stray_row_only_warns_and_costs_the_signal_nothing(events):
    feed, stray = events.copy(), harmed(NOW, "cost", "NULL", "id % 1000 = 7")
    assert feed.failures(stray) == {"cost.nulls": "warn"}
    feed.publish(stray)
    assert feed.holds(harmed(orders(TODAY + 1), "price", "NULL")) == {"price.nulls"}


def test_an_invariant_only_warns_while_history_is_short(events):
    feed = events.copy()
    feed.history = feed.history[-6:]
    assert feed.failures(harmed(NOW, "cost", "NULL", "id % 20 = 7"), TODAY) == {"cost.nulls": "warn"}


def test_a_signal_that_was_overruled_only_warns_for_its_siblings_too(events):
    feed, tomorrow = events.copy(), orders(TODAY + 1)
    assert feed.publish(harmed(NOW, "cost", "NULL")) == {"learned cost.nulls"}
    sibling = found(feed, harmed(tomorrow, "price", "NULL"), "price.nulls")
    assert sibling.warns and "since learned cost.nulls has fired on 12.csv" in sibling.message
    assert feed.holds(harmed(tomorrow, "sku", "NULL")) == {"sku.nulls"}
    assert "price.nulls" in feed.holds(harmed(tomorrow, "price", "NULL", "id % 2 = 0"))


def test_a_summary_that_was_overruled_twice_holds_only_what_is_gross(events):
    def sized(factor):
        return harmed(orders(len(feed.history)), "price", f"round(price * {factor}, 3)", "true")

    feed = events.copy(learn={"skip": ["range", "order", "largest", "precision"]})
    feed.history[3:7:3] = [replace(batch, waived=("learned cost.size",)) for batch in feed.history[3:7:3]]
    assert feed.failures(sized(4)) == {"price.size": "warn"}
    assert "price.size" in feed.holds(sized(1000))


def test_a_quantity_may_idle_near_zero_while_its_peaks_remain(timeline):
    def flow(day, idle=1, unit=1):
        watts = f"(noise(i, {day}) - 0.5) * 2000 * if(i < 20, 1, {idle}) * {unit}"
        return f"SELECT i, {watts} AS w FROM range(200) r(i)"

    feed = timeline().fill(flow, 15)
    assert feed.failures(flow(15, idle=0.001)) == {"w.size": "warn"}
    assert "w.size" in feed.holds(flow(15, unit=0.001))


def test_a_quantity_that_wanders_towards_zero_may_cross_it(timeline):
    def temperatures(day):
        return f"SELECT round({24 - 2 * day} + 6 * noise(i, {day}), 2) AS degrees FROM range(100) r(i)"

    feed = timeline(learn={"skip": ["size"]}).fill(temperatures, 13)
    assert not feed.holds(temperatures(13))


def test_a_code_that_hardly_repeats_in_a_sample_determines_nothing(timeline):
    rows = "SELECT i, hash(i) % 400000 AS customer, hash(i, 1) % 5 AS shop FROM range(20000) r(i)"
    customer = timeline().profiled(rows, 0).columns["customer"]
    assert customer["seen"] - customer["distinct"] > 12 and "determines" not in customer


def test_a_label_that_moves_on_only_warns_and_one_that_splits_is_held(timeline):
    def delivery(day, unit="'m3'"):
        return f"SELECT {unit} AS unit, noise(i, {day}) AS x FROM range(100) r(i)"

    feed = timeline().fill(delivery, 9)
    assert feed.failures(delivery(9, "'l'"))["unit.values"] == "warn"
    assert feed.holds(delivery(9, "if(i < 5, 'l', 'm3')")) == {"unit.values"}


def test_the_largest_values_of_a_type_break_no_rule_by_overflowing(timeline):
    def delivery(day, whole="hash(i, {0}) % 999 + 1", exact="hash({0}, i) % 999"):
        cells = f"({whole})::BIGINT AS n, ({exact})::DECIMAL(38,0) AS d".format(day)
        return f"SELECT {cells} FROM range(60) r(i)"

    largest = delivery(9, f"if(i = 0, {2**63 - 1}, i * 10)", f"if(i = 0, '{'9' * 38}', '5')")
    assert {"n.precision", "d.constant"} <= timeline().fill(delivery, 9).holds(largest)


@pytest.mark.parametrize("prefix", ["", "INV-"])
def test_a_serial_number_may_grow_by_a_digit(timeline, prefix):
    timeline().fill(
        lambda day: f"SELECT '{prefix}' || (9050 + {day} * 100 + i) AS id FROM range(100) r(i)", 12
    )


def test_files_of_a_few_minutes_have_no_quiet_hours_and_may_pass_midnight(timeline):
    def delivery(step):
        moment = f"TIMESTAMP '2026-01-12 22:10' + to_seconds({step} * 300 + i * 10)"
        return f"SELECT {moment} AS at, noise(i, {step}) AS x FROM range(30) r(i)"

    timeline().fill(delivery, 25)


@pytest.mark.parametrize("lateness", [1 / 24, 1])
def test_a_late_export_of_the_right_rows_passes(events, lateness):
    assert not events.failures(NOW, TODAY + lateness)


def test_what_changes_with_the_month_only_warns_at_its_first_turn(timeline):
    def prices(day, raised=0):
        return f"""SELECT 'item ' || i AS item, 100 + i + (i % 10 = 0)::INT * {raised} AS price,
                          1 + noise(i, {day}) AS sold FROM range(100) r(i)"""

    feed, first_of_february = timeline(dated=True).fill(prices, 19), 20
    assert feed.failures(prices(19, 1)) == {"price.changes": "hold"}
    assert feed.failures(prices(20, 1), first_of_february) == {"price.changes": "warn"}


def test_no_check_is_printed_about_what_a_profile_leaves_out(timeline):
    def delivery(day):
        return f"""SELECT repeat('a', 210) || 'B' || i AS url, i % 2 = 0 AS flag,
                          if(i = 0, 'nan'::DOUBLE, round(noise(i, {day}), 1)) AS x FROM range(40) r(i)"""

    feed = timeline().fill(delivery, 8)
    assert settled_checks(feed.feed, feed.history, feed.engine.session) == [
        f"- {{expect: {name} IS NOT NULL, on_fail: hold}}" for name in ("url", "flag", "x")
    ]


def test_an_invariant_can_be_switched_off(events):
    feed = events.copy(learn={"skip": ["shop.values", "constant"]})
    assert not feed.failures(IN_TEN_ROWS["shop.values"])


def as_first_version(batch):
    """The profile as it was before there were invariants: fewer stats, and other hashes."""
    kept = ["kind", "nulls", "seen", "distinct", "top", "length", "numeric", "min", "max"]
    kept += ["zeros", "negatives", "gaps", "size", "scatter"]
    columns = {
        name: {key: stats[key] for key in kept if key in stats} | {"digest": name, "sketch": [1]}
        for name, stats in batch.columns.items()
    }
    return replace(batch, profile=batch.profile | {"version": 1, "columns": columns})


def test_old_profiles_are_filled_in_from_their_rows(events):
    feed = events.copy()
    feed.history = list(map(as_first_version, feed.history))
    assert not feed.failures(NOW)
    assert "sku.case" in feed.holds(IN_TEN_ROWS["sku.case"])


def test_old_profiles_whose_rows_are_gone_still_give_their_summaries(events):
    feed, gone = events.copy(), replace(events.history[0].files[0], location="data/gone", sha256="0")
    feed.history = [replace(as_first_version(batch), files=(gone,)) for batch in feed.history]
    assert not feed.failures(NOW)
    assert "price.size" in feed.holds(harmed(NOW, "price", "price * 1000", "true"))


def statuses(feed, checks, select):
    with feed.engine.session() as session:
        feed.load(session, select)
        return {result.name: result.status for result in audit(session, checks, is_feed=True).results}


def test_each_settled_invariant_is_a_check_that_passes_and_can_fail(events):
    lines = settled_checks(events.feed, events.history, events.engine.session)
    drafts = YAML(typ="base").load("\n".join(lines))
    checks = [Check.model_validate(draft | {"name": draft["expect"]}) for draft in drafts]
    assert set(statuses(events, checks, orders(TODAY + 40)).values()) == {"passed"}
    for fault, rule in {
        "price.nulls": "price IS NOT NULL",
        "cost.negatives": "cost >= 0",
        "price.range": "price <= 130",
        "price.order": "price >= cost",
        "shop.values": "shop IN ('app', 'phone', 'web')",
        "sku.case": "sku = upper(sku)",
        "sku.width": "length(sku) = 7",
        "item name.dependency": 'count(DISTINCT "item name") <= 1 OR count(sku) = 0',
    }.items():
        [check] = [check for check in checks if check.name == rule][:1]
        assert statuses(events, [check], IN_TEN_ROWS[fault]) == {rule: "failed"}


def test_a_wide_table_raises_a_bounded_number_of_findings(timeline):
    def wide(day, is_harmed=False):
        cell = f"if({is_harmed} AND i < 4, NULL, hash(i, {day}, {{0}}) % 100)::INT AS c{{0}}"
        return f"SELECT {', '.join(map(cell.format, range(40)))} FROM range(200) r(i)"

    feed = timeline().fill(wide, 9)
    assert len(json.dumps(feed.history[0].profile)) < 30_000
    assert len(feed.holds(wide(9, True))) == 12


def test_a_breach_whose_rows_cannot_be_counted_still_warns(events):
    batch = events.profiled(IN_TEN_ROWS["sku.case"], TODAY)
    events.engine.storage.discard(batch.files)
    [result] = (result for result in events.results(batch) if result.name == "learned sku.case")
    assert (result.status, result.on_fail, result.evidence) == ("failed", "warn", None)
    assert "10 of 300" in result.message
