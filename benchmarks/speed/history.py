"""Many small deliveries."""

from pathlib import Path

from meter_project import days, offer, write_project, write_readings
from timing import Figure, fresh, lakegate, median, ratio, script, size

MODELS = ("refined/consumption", "serving/summary")
FURTHER = 5
PERIODS = days(2_000 + FURTHER)

PLAIN_LOOP = Path(__file__).with_name("plain_loop.py").read_text()


def measure_backfill(work, repeats):
    costs, catalog = {200: [], 2_000: [], "loop": []}, {}
    for _ in range(repeats):
        for count in (200, 2_000):
            project, inbox = history_project(work, count)
            costs[count].append(lakegate(project, "run"))
            lake = project / "lake"
            catalog[count] = (size(lake) - size(lake / "raw") - size(lake / "data")) / count
        costs["loop"].append(script(PLAIN_LOOP, inbox, fresh(work / "loop")))
    few, many, loop = (median(runs).seconds for runs in costs.values())
    growth = f"{catalog[2_000] / 1e3:.1f} KB at 2,000; {catalog[200] / 1e3:.1f} KB at 200"
    return [
        ratio("backfill of 2,000 files / 200 files", many, few),
        Figure("the time for each further file", f"{(many - few) / 1_800 * 1_000:.0f} ms"),
        ratio("2,000 files / a plain DuckDB loop", many, loop),
        Figure("catalog size for each delivery", growth),
    ]


def measure_afterwards(work, repeats):
    """The two lakes take turns, so that a change in the machine's speed touches both."""
    lakes = {count: history_project(work, count) for count in (2_000, 20)}
    for project, _ in lakes.values():
        lakegate(project, "run")
    costs = {}
    for step in range(FURTHER):
        for count, (project, inbox) in lakes.items():
            period = PERIODS[count + step]
            offer(work / "days", inbox, [period])
            query = f"select sum(m3) from refined.consumption where period = '{period}'"
            commands = {
                "one more file": ["run"],
                "`status`": ["status"],
                "a one-partition query": ["sql", query],
            }
            for case, command in commands.items():
                costs.setdefault(case, {}).setdefault(count, []).append(lakegate(project, *command))
    return [
        ratio(f"{case} after 2,000 / after 20", median(by_size[2_000]).seconds, median(by_size[20]).seconds)
        for case, by_size in costs.items()
    ]


def history_project(work, count):
    files = write_readings(work / "days", 1_000, PERIODS)
    inbox = offer(files, fresh(work / f"inbox-{count}"), PERIODS[:count])
    return write_project(work / f"history-{count}", inbox, None, MODELS), inbox
