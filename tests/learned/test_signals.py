"""Each signal, on a feed of events and on a list of entities."""

import pytest


def orders(day):
    rows = 300 + day * 7 % 11
    return f"""
        SELECT {day} * 320 + i AS id, TIMESTAMP '2026-01-12' + to_days({day}) + to_minutes(i * 4) AS placed,
               ['web', 'web', 'app', 'phone'][1 + floor(noise(i, 'a{day}') * 4)::INT] AS shop,
               'city ' || floor(noise(i, 'b{day}') * 60) AS city,
               round(20 + 80 * noise(i, 'c{day}'), 2) AS price,
               round(noise(i, 'd{day}') * 4000 - 2000, 1) AS balance,
               CASE WHEN noise(i, 'e{day}') < 0.1 THEN 1 + i % 9 ELSE 0 END AS discount,
               floor(1000 + 500 * noise(i, 'f{day}'))::INT::VARCHAR AS grams
        FROM range({rows}) r(i)"""


def districts(day):
    return f"""
        SELECT 'district ' || i AS district, 'head ' || i % 40 AS head,
               (pow(1.1, i) * (100 + {day} * (1 + noise(i, 0))))::BIGINT AS cases
        FROM range(100) r(i)"""


@pytest.fixture(scope="module")
def events(timeline):
    return timeline().fill(orders, 15)


@pytest.fixture(scope="module")
def roll(timeline):
    return timeline().fill(districts, 8)


def changed(delivery, *replacements):
    return f"SELECT * REPLACE ({', '.join(replacements)}) FROM ({delivery})"


def stored_message(result):
    """Return the message as the catalog keeps it, without the values that it quotes."""
    return str(result.reason.without_values())


NOW = orders(15)
FAULTS = {
    "volume": f"FROM ({NOW}) WHERE id % 4 > 0",
    "id.gaps": f"FROM ({NOW}) WHERE id % 4 > 0",
    "placed.span": f"FROM ({NOW}) LIMIT 200",
    "duplicates": f"{NOW} UNION ALL ({NOW} LIMIT 15)",
    "repeat": changed(orders(14), "placed + INTERVAL 1 DAY AS placed"),
    "price.repeat": changed(orders(4), "id + 3520 AS id", "placed + INTERVAL 11 DAY AS placed"),
    "placed.dates": changed(NOW, "if(id % 100 = 0, TIMESTAMP '0026-01-27', placed) AS placed"),
    "price.size": changed(NOW, "price * 1000 AS price"),
    "balance.size": changed(NOW, "balance / 100 AS balance"),
    "discount.size": changed(NOW, "discount * 100 AS discount"),
    "grams.size": changed(NOW, "grams || '000' AS grams"),
    "price.largest": changed(NOW, "if(id = 4807, price * 1000, price) AS price"),
    "price.smallest": changed(NOW, "if(id = 4807, -9999, price) AS price"),
    "price.nulls": changed(NOW, "if(id % 5 = 0, NULL, price) AS price"),
    "city.nulls": f"SELECT * RENAME (city AS town) FROM ({NOW})",
    "price.zeros": changed(NOW, "if(id % 2 = 0, 0, price) AS price"),
    "price.negatives": changed(NOW, "-price AS price"),
    "grams.format": changed(NOW, "grams || ' g' AS grams"),
    "price.constant": changed(NOW, "55 AS price"),
    "discount.constant": changed(NOW, "4 AS discount"),
    "shop.missing": changed(NOW, "if(shop = 'phone', 'app', shop) AS shop"),
    "shop.categories": changed(NOW, "if(id % 2 = 0, shop, 'p' || id % 97) AS shop"),
    "city.length": changed(NOW, "city || ', somewhere' AS city"),
    "city.values": changed(NOW, "upper(city) AS city"),
    "price.swapped": changed(NOW, "balance AS price", "price AS balance"),
}


@pytest.mark.parametrize("check", FAULTS)
def test_a_fault_is_held_and_once_approved_does_not_hold_the_next_delivery(events, check):
    feed = events.copy()
    assert f"learned {check}" in feed.publish(FAULTS[check])
    assert not feed.holds(orders(16))


def test_a_sound_delivery_gives_its_volume_and_a_summary(events):
    volume, summary = events.results(events.profiled(NOW, 15))
    assert (volume.name, volume.status, volume.measured) == ("learned volume", "passed", 306)
    assert volume.low < volume.baseline < volume.high
    assert (summary.status, summary.message) == ("passed", "8 columns against 15 deliveries: nothing unusual")


def test_a_failure_speaks_the_producers_language(events):
    results = events.results(events.profiled(FAULTS["price.size"], 15))
    [size] = [result for result in results if result.name == "learned price.size"]
    assert size.message == "price is about 1,000 times its usual size; a change of unit?"
    assert size.low < size.baseline < size.high < size.measured


def test_a_missing_category_is_named_but_not_stored(events):
    results = events.results(events.profiled(FAULTS["shop.missing"], 15))
    [missing] = [result for result in results if result.name == "learned shop.missing"]
    assert missing.message.startswith("shop has no `phone`, usually at least ")
    assert stored_message(missing) == missing.message.replace("phone", "…")
    assert missing.limit == "every regular value is present"


def test_what_is_only_doubtful_warns(events):
    assert events.failures(changed(NOW, "price * 1.7 AS price"))["price.size"] == "warn"


def test_one_cell_is_held_though_others_are_larger(roll):
    typo = changed(districts(8), "if(district = 'district 3', cases * 1000, cases) AS cases")
    [jump] = [result for result in roll.results(roll.profiled(typo, 8)) if result.is_bad]
    assert (jump.name, jump.holds) == ("learned cases.jump", True)
    assert jump.message == "cases went from 151 to 154,000 for district 3; a typing error?"
    assert stored_message(jump) == "cases went from … to … for …; a typing error?"


def test_totals_that_have_all_but_stood_still_are_held(roll):
    assert roll.holds(changed(districts(7), "cases + (district = 'district 3')::INT AS cases")) == {
        "cases.changes"
    }


def test_rows_out_of_line_are_held(roll):
    assert roll.holds(changed(districts(8), "'head ' || (head[6:]::INT + 1) % 40 AS head")) == {
        "head.changes"
    }


def test_other_entities_are_held(roll):
    assert "keys" in roll.holds(
        changed(districts(8), "if(cases % 3 = 0, district, district || '.') AS district")
    )


def test_a_declared_key_is_used_without_the_part_that_names_the_delivery(timeline):
    def delivery(day, factor=1):
        return f"""SELECT {day} AS day, i // 10 AS shop, i % 10 AS till,
                          (pow(1.1, i) * (100 + {day}) * if(i = 3, {factor}, 1))::BIGINT AS total
                   FROM range(100) r(i)"""

    columns = dict.fromkeys(["day", "shop", "till", "total"], "int")
    feed = timeline(columns=columns, key=["day", "shop", "till"]).fill(delivery, 6)
    assert feed.holds(delivery(6, 1000)) == {"total.jump"}


def test_profiles_still_judge_when_earlier_rows_are_gone(timeline):
    feed = timeline().fill(lambda day: districts(day + 50), 6)
    feed.engine.storage.fetch(feed.history[-1].files[0]).unlink()
    assert "cases.size" in feed.holds(changed(districts(56), "cases * 1000 AS cases"))
