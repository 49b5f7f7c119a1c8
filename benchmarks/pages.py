"""How long the review pages take on the demo and on two large lakes.

    python benchmarks/pages.py [FOLDER] [--lakes demo long wide]

`long` is the demo's project with 2,000 monthly deliveries and a million quarantined records, half of them in
the last delivery, which is held. `wide` has 200 senders and 20,000 daily deliveries. They take many minutes
to build; name a folder to keep them, and the next call uses them as they are.
"""

import argparse
import json
import random
import shutil
import statistics
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

from flask.testing import FlaskClient

import lakegate
from lakegate import demo
from lakegate.ui.app import create_app
from lakegate.ui.guards import Access

MONTHS = 2_000
METERS = 200
QUARANTINED = 1_000_000
SENDERS = 200
DAYS = 100
ROUNDS = 9
LIMIT = 0.5
"""Seconds, for any page but a dry run."""


def write_project(folder: Path) -> None:
    """The demo's, less its export, with a model that reads a whole table and so has thousands of sources."""
    demo.write_project(folder)
    definition = folder / "lakegate.yaml"
    definition.write_text(definition.read_text().partition("exports:")[0])
    (folder / "models/serving/total.sql").write_text("select sum(m3)::bigint as m3 from serving.summary")


def build_demo(folder: Path) -> None:
    write_project(folder)
    lake = lakegate.open(folder)
    demo.deliver_sound_months(folder)
    lake.run()
    demo.deliver_litres(folder)
    lake.run()
    lake.recall(demo.MISREAD, reason="meters were misread", replace_with=folder / demo.CORRECTION)


def build_long(folder: Path) -> None:
    write_project(folder)
    definition = folder / "lakegate.yaml"
    lenient = "    max_quarantine: 70%\n    key:"
    definition.write_text(definition.read_text().replace("    key:", lenient, 1))
    (folder / "inbox/readings/east").mkdir(parents=True)
    lake = lakegate.open(folder)
    bad_per_delivery = QUARANTINED // 2 // MONTHS
    for month in range(MONTHS - 1):
        write_month(folder, month, bad_per_delivery)
        if month % 250 == 249:
            print(f"{month + 1:,} deliveries, commit {lake.run().commit}", file=sys.stderr)
    lake.run()
    write_month(folder, MONTHS - 1, QUARANTINED - bad_per_delivery * (MONTHS - 1), scale=1000)
    lake.run()


def write_month(folder: Path, month: int, bad: int, scale: int = 1) -> None:
    period = f"{1860 + month // 12}-{month % 12 + 1:02d}"
    lines = ["subscriber,period,index"]
    lines += [f"A{meter},{period},{(50_000 + meter * 100 + month * 20) * scale}" for meter in range(METERS)]
    lines += [f"B{meter},{period},unread" for meter in range(bad)]
    (folder / f"inbox/readings/east/{period}.csv").write_text("\n".join(lines) + "\n")


def build_wide(folder: Path) -> None:
    """One sender in ten spoils a record each day, and one in twenty is held on the last."""
    sales = {
        "files": "inbox/{sender}/*.csv",
        "columns": {"day": "date", "sku": "text", "qty": "int"},
        "derive": {"vendor": "_sender"},
        "key": ["vendor", "day", "sku"],
        "partition_by": "day",
        "as_of": r"regexp_extract(_file, '\d{4}-\d\d-\d\d')::date",
        "expect_every": "1 day",
        "settle": "0s",
        "max_quarantine": "10%",
        "checks": [{"drift": "sum(qty)", "within": "300%"}],
        "senders": {f"v{number:03}": {} for number in range(SENDERS)},
    }
    (folder / "models/serving").mkdir(parents=True)
    (folder / "lakegate.yaml").write_text(json.dumps({"feeds": {"sales": sales}}, indent=1))
    (folder / "models/serving/daily.sql").write_text(
        "/* lakegate\npartition_by: day\n*/\n"
        "select day, sku, sum(qty)::bigint as qty from refined.sales group by all"
    )
    (folder / "models/serving/total.sql").write_text("select sum(qty)::bigint as qty from serving.daily")
    lake = lakegate.open(folder)
    for number in range(DAYS):
        for sender in range(SENDERS):
            is_wrong = number == DAYS - 1 and sender % 20 == 0
            write_day(folder, sender, date(2026, 1, 1) + timedelta(number), 1000 if is_wrong else 1)
        if number % 10 == 9:
            print(f"{(number + 1) * SENDERS:,} deliveries, commit {lake.run().commit}", file=sys.stderr)


def write_day(folder: Path, sender: int, day: date, scale: int) -> None:
    dice = random.Random(f"{sender}/{day}")
    lines = ["day,sku,qty", *(f"{day},s{sku},{dice.randint(20, 50) * scale}" for sku in range(20))]
    lines += [f"{day},s20,unread"] if sender % 10 == 0 else []
    path = folder / f"inbox/v{sender:03}/{day}.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")


BUILDERS = {"demo": build_demo, "long": build_long, "wide": build_wide}


def opened(folder: Path) -> lakegate.Lake:
    """Build the lake that the folder is named for, unless an earlier call has finished it."""
    if not (built := folder / "built").exists():
        shutil.rmtree(folder, ignore_errors=True)
        BUILDERS[folder.name](folder)
        built.touch()
    return lakegate.open(folder)


def addresses(lake: lakegate.Lake) -> dict[str, str]:
    """The same pages of each lake: where there is a choice, the largest of its kind."""
    held = lake.status().held[0]
    feed, latest = held.feed, lake.deliveries(held.feed, limit=2 * SENDERS)
    worst = max(latest, key=lambda delivery: delivery.rows_quarantined)
    recent = [delivery for delivery in latest if delivery.state == "published"][-2]
    [model] = lake.graph()["serving.total"]
    of_senders = {
        "senders": f"/feeds/{feed}/senders",
        "senders, over all their deliveries": f"/feeds/{feed}/senders?since=2000-01-01",
        "sender": f"/find?ref={feed}/{held.sender}",
    }
    return {
        "home": "/",
        "feed": f"/feeds/{feed}",
        **(of_senders if held.sender else {}),
        "held delivery": f"/deliveries/{held.id}",
        "most quarantined delivery": f"/deliveries/{worst.id}",
        "quarantine, first page": f"/rows?ref={worst.id}",
        "quarantine, last page": f"/rows?ref={worst.id}&page={QUARANTINED}",
        "feed's table": f"/tables/refined.{feed}",
        "model": f"/tables/{model}",
        "model of a whole table": "/tables/serving.total",
        "lineage of tables": "/lineage",
        "lineage of a delivery": f"/lineage?ref={recent.id}",
        "lineage of a table": "/lineage?ref=serving.total",
        "sources of a table": "/lineage/units?ref=serving.total",
        "log": "/log",
        "dry run of an approval": f"/approval?ref={held.id}",
        "dry run of a rejection": f"/rejection?ref={held.id}",
        "dry run of a recall": f"/recall?ref={recent.id}",
    }


def seconds(client: FlaskClient, address: str) -> float:
    """CPU time, which other work on the machine hardly disturbs."""
    start = time.process_time()
    response = client.get(address, follow_redirects=True)
    if response.status_code != 200:
        sys.exit(f"{address} answered {response.status}")
    return time.process_time() - start


def measure(lake: lakegate.Lake) -> dict[str, float]:
    """Return each page's median. The first drawing, which imports and compiles, is left out."""
    client, medians = create_app(lake, Access()).test_client(), {}
    for page, address in addresses(lake).items():
        rounds = 2 if page.startswith("dry run") else ROUNDS
        medians[page] = statistics.median([seconds(client, address) for _ in range(rounds)][1:])
    return medians


def main(scratch: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=scratch)
    parser.add_argument("--lakes", nargs="+", choices=BUILDERS, default=list(BUILDERS))
    options = parser.parse_args()
    columns = {name: measure(opened(options.folder / name)) for name in options.lakes}
    print(f"| page | {' | '.join(f'{name}, ms' for name in columns)} |\n|---|{'--:|' * len(columns)}")
    for page in max(columns.values(), key=len):
        cells = (f"{times[page] * 1000:,.0f}" if page in times else "" for times in columns.values())
        print(f"| {page} | {' | '.join(cells)} |")
    slow = [
        f"{page} ({name})"
        for name, times in columns.items()
        for page, taken in times.items()
        if taken > LIMIT and not page.startswith("dry run")
    ]
    if slow:
        sys.exit(f"Over {LIMIT} s: {', '.join(slow)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
