"""Many small deliveries."""

from pathlib import Path

from meter_project import days, offer, write_project, write_readings
from timing import Figure, fresh, lakegate, median, ratio, script, size

MODELS = ("refined/consumption", "serving/summary")
FURTHER = 5

PLAIN_LOOP = Path(__file__).with_name("plain_loop.py").read_text()


def measure(work, repeats):
    periods = days(2_000 + FURTHER)
    files = write_readings(work / "days", 1_000, periods)
    backfill, catalog, later, loop = {}, {}, {}, []
    for count in (20, 200, 2_000):
        inbox = offer(files, fresh(work / "inbox"), periods[:count])
        runs = []
        for _ in range(repeats):
            project = write_project(work / "history", inbox, None, MODELS)
            runs.append(lakegate(project, "run"))
            if count == 2_000:
                loop.append(script(PLAIN_LOOP, inbox, fresh(work / "loop")))
        backfill[count] = median(runs).seconds
        catalog[count] = (
            size(project / "lake") - size(project / "lake/raw") - size(project / "lake/data")
        ) / count
        for period in periods[count : count + FURTHER]:
            offer(files, inbox, [period])
            commands = {
                "one more file": ["run"],
                "`status`": ["status"],
                "a one-partition query": [
                    "sql",
                    f"select sum(m3) from refined.consumption where period = '{period}'",
                ],
            }
            for case, command in commands.items():
                later.setdefault(case, {}).setdefault(count, []).append(lakegate(project, *command))
    growth = f"{catalog[2_000] / 1e3:.1f} KB at 2,000; {catalog[200] / 1e3:.1f} KB at 200"
    return [
        ratio("backfill of 2,000 files / 200 files", backfill[2_000], backfill[200], 11),
        ratio("the same / a plain DuckDB loop", backfill[2_000], median(loop).seconds, 5),
        *(
            ratio(
                f"{case} after 2,000 / after 20", median(costs[2_000]).seconds, median(costs[20]).seconds, 1.5
            )
            for case, costs in later.items()
        ),
        Figure("catalog size for each delivery", growth, "linear", catalog[2_000] <= 1.1 * catalog[200]),
    ]
