"""The review pages on a large lake, against the same pages on the demo.

    python benchmarks/pages.py [FOLDER]

The large lake is the demo's project with 2,000 monthly deliveries and a million quarantined records, half
of them in the last delivery, which is held. It takes minutes to build; name a folder to keep it.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from flask.testing import FlaskClient

import lakegate
from lakegate import demo
from lakegate.ui.app import create_app
from lakegate.ui.guards import Access

DELIVERIES = 2_000
QUARANTINED = 1_000_000
ROUNDS = 9


def write_project(folder: Path) -> None:
    """The demo's, with a model that reads a whole table and so has thousands of sources."""
    demo.write_project(folder)
    (folder / "models/serving/total.sql").write_text("select sum(m3)::bigint as m3 from serving.summary")


def build_demo(folder: Path) -> None:
    write_project(folder)
    lake = lakegate.open(folder)
    demo.deliver_sound_months(folder)
    lake.run()
    lake.recall(demo.MISREAD, reason="meters were misread", replace_with=folder / demo.CORRECTION)
    demo.deliver_litres(folder)
    lake.run()


def build_large(folder: Path) -> None:
    write_project(folder)
    definition = folder / "lakegate.yaml"
    lenient = "    max_quarantine: 70%\n    key:"
    definition.write_text(definition.read_text().replace("    key:", lenient, 1))
    (folder / "inbox").mkdir()
    lake = lakegate.open(folder)
    bad_per_delivery = QUARANTINED // 2 // DELIVERIES
    for month in range(DELIVERIES - 1):
        write_month(folder, month, bad_per_delivery)
        if month % 250 == 249:
            print(f"{month + 1:,} deliveries, commit {lake.run().commit}", file=sys.stderr)
    lake.run()
    write_month(folder, DELIVERIES - 1, QUARANTINED - bad_per_delivery * (DELIVERIES - 1), scale=1000)
    lake.run()


def write_month(folder: Path, month: int, bad: int, scale: int = 1) -> None:
    period = f"{1860 + month // 12}-{month % 12 + 1:02d}"
    lines = ["subscriber,period,region,index"]
    for meter in range(demo.SUBSCRIBERS):
        lines.append(
            f"A{meter},{period},{demo.REGIONS[meter % 5]},{(50_000 + meter * 100 + month * 20) * scale}"
        )
    lines += [f"B{meter},{period},east,unread" for meter in range(bad)]
    (folder / f"inbox/readings_{period}.csv").write_text("\n".join(lines) + "\n")


def addresses(lake: lakegate.Lake) -> dict[str, str]:
    """The same pages of either lake: where there is a choice, the largest of its kind."""
    deliveries = lake.deliveries()
    held = next(delivery for delivery in deliveries if delivery.state == "held")
    worst = max(deliveries, key=lambda delivery: delivery.rows_quarantined)
    recent = [
        delivery for delivery in deliveries if delivery.feed == "readings" and delivery.state == "published"
    ][-2]
    return {
        "home": "/",
        "feed": "/feeds/readings",
        "held delivery": f"/deliveries/{held.id}",
        "most quarantined delivery": f"/deliveries/{worst.id}",
        "quarantine, first page": f"/rows?ref={worst.id}",
        "quarantine, last page": f"/rows?ref={worst.id}&page={QUARANTINED}",
        "feed's table": "/tables/refined.readings",
        "model": "/tables/serving.summary",
        "model of a whole table": "/tables/serving.total",
        "lineage of tables": "/lineage",
        "lineage of a delivery": f"/lineage?ref={recent.id}",
        "lineage of a table": "/lineage?ref=serving.total",
        "log": "/log",
        "dry run of an approval": f"/approval?ref={held.id}",
        "dry run of a recall": f"/recall?ref={recent.id}",
    }


def seconds(client: FlaskClient, address: str) -> float:
    """CPU time, which other work on the machine hardly disturbs."""
    start = time.process_time()
    response = client.get(address)
    if response.status_code != 200:
        sys.exit(f"{address} answered {response.status}")
    return time.process_time() - start


def compare(folder: Path) -> None:
    sides = []
    for name, build in (("demo", build_demo), ("large", build_large)):
        if not (folder / name).exists():
            build(folder / name)
        lake = lakegate.open(folder / name)
        sides.append((create_app(lake, Access()).test_client(), addresses(lake)))
    print("| page | demo, ms | large, ms | ratio |\n|---|--:|--:|--:|")
    for page in sides[0][1]:
        rounds = 2 if page.startswith("dry run") else ROUNDS
        times = [[seconds(client, pages[page]) for client, pages in sides] for _ in range(rounds)]
        small, large = (statistics.median(side) for side in zip(*times[1:], strict=True))
        print(f"| {page} | {small * 1000:,.0f} | {large * 1000:,.0f} | {large / small:.1f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(sys.argv[1] if sys.argv[1:] else scratch))
