"""One daily report from many senders, in two dialects."""

import json
import random
from datetime import date, timedelta

from timing import fresh, lakegate, median, ratio

import lakegate as api

ROWS = 200
GERMAN = {
    "read": {"decimal": ","},
    "columns": {"day": {"formats": ["%d.%m.%Y"]}, "qty": {"aliases": ["menge"]}},
}
DAILY = """/* lakegate
partition_by: day
*/
select day, sku, sum(qty * price) as revenue from refined.sales group by all
"""


def measure(work, repeats):
    """Each figure is the median of the days around the one named. The lakes take turns."""
    lakes = {"few": (20, 5), "many": (200, 5), "later": (200, 100)}
    projects, costs = {}, {name: [] for name in lakes}
    for name, (senders, day) in lakes.items():
        projects[name] = _project(work / f"senders-{name}", senders)
        past = range(1, day - repeats // 2)
        for start in range(0, len(past), 25):
            for earlier in past[start : start + 25]:
                _deliver(projects[name], senders, earlier)
            lakegate(projects[name], "run")
    for step in range(repeats):
        for name, (senders, day) in lakes.items():
            _deliver(projects[name], senders, day - repeats // 2 + step)
            costs[name].append(lakegate(projects[name], "run"))
    for name, (senders, day) in lakes.items():
        days = day - repeats // 2 + repeats - 1
        rows = api.open(projects[name]).sql("select count(*) from refined.sales").fetchall()
        assert rows == [(senders * days * ROWS,)]
    few, many, later = (median(runs).seconds for runs in costs.values())
    return [
        ratio("a day of 200 senders / of 20", many, few),
        ratio("the 100th day of 200 senders / the 5th", later, many),
    ]


def _project(folder, senders):
    feed = {
        "files": "inbox/{sender}/*.csv",
        "columns": {"day": "date", "sku": "text", "qty": "int", "price": "decimal(9,2)"},
        "derive": {"vendor": "_sender"},
        "key": ["vendor", "day", "sku"],
        "partition_by": "day",
        "as_of": r"regexp_extract(_file, '\d{4}-\d\d-\d\d')::date",
        "expect_every": "1 day",
        "settle": "0s",
        "learn": "warn",
        "checks": [{"drift": "count(*)", "within": "20%"}],
        "senders": {f"v{number}": GERMAN if number % 2 else {} for number in range(senders)},
    }
    (fresh(folder) / "lakegate.yaml").write_text(json.dumps({"feeds": {"sales": feed}}, indent=1))
    (fresh(folder / "models/serving") / "daily.sql").write_text(DAILY)
    return folder


def _deliver(project, senders, number):
    day = date(2026, 1, 1) + timedelta(days=number)
    for sender in range(senders):
        dice = random.Random(f"{sender}/{number}")
        sales = [(f"s{sku}", dice.randint(1, 50), dice.randint(100, 999)) for sku in range(ROWS)]
        if sender % 2:
            lines = [
                f"{day:%d.%m.%Y};{sku};{qty};{cents // 100},{cents % 100:02}" for sku, qty, cents in sales
            ]
        else:
            lines = [f"{day},{sku},{qty},{cents / 100:.2f}" for sku, qty, cents in sales]
        path = project / f"inbox/v{sender}/{day}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(["day;sku;menge;price" if sender % 2 else "day,sku,qty,price", *lines, ""]))
