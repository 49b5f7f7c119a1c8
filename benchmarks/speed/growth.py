"""What ten times as much costs, in CPU seconds of whole processes. Each case yields its steps' costs."""

import json
from functools import partial

from meter_project import days
from timing import fresh, lakegate, median, ratio

NEEDS_DECISION = 3
DAILY = {"day": "date", "id": "int", "amount": "int"}
BY_NAME = r"regexp_extract(_file, '\d{4}-\d\d-\d\d')::date"
TOTAL = "select sum(amount) as amount from refined.sales"


class Project:
    def __init__(self, folder):
        self._folder = fresh(folder)

    def define(self, **feeds):
        defaults = {"settle": "0s", "learn": "warn"}
        feeds = {name: {"files": f"inbox/{name}/*", **defaults, **feed} for name, feed in feeds.items()}
        self._write("lakegate.yaml", json.dumps({"feeds": feeds}))

    def model(self, table, sql, **options):
        self._write(f"models/{table.replace('.', '/')}.sql", f"/* lakegate\n{json.dumps(options)}\n*/\n{sql}")

    def deliver(self, name, columns, rows, feed="sales"):
        lines = (",".join(map(str, row)) + "\n" for row in (columns, *rows))
        self._write(f"inbox/{feed}/{name}.csv", "".join(lines))

    def run(self, holds=False):
        return lakegate(self._folder, "run", code=NEEDS_DECISION if holds else 0)

    def backfill_and_one_more(self, count, rows_of, holds=False):
        *past, last = enumerate(days(count + 1))
        for number, day in past:
            self.deliver(day, DAILY, [(day, *row) for row in rows_of(number)])
        yield "backfill", self.run(holds)
        self.deliver(last[1], DAILY, [(last[1], *row) for row in rows_of(last[0])])
        yield "one more file", self.run()

    def _write(self, name, text):
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def _twenty_rows(number):
    """Half of their ids were in the delivery before."""
    return [(number * 10 + row, 100 + number * row % 17) for row in range(20)]


def append(project, count):
    project.define(sales={"columns": DAILY, "key": ["day", "id"], "partition_by": "day"})
    daily = "select day, sum(amount) as amount from refined.sales group by day"
    project.model("refined.daily", daily, partition_by="day")
    project.model("serving.total", "select sum(amount) as amount from refined.daily")
    return project.backfill_and_one_more(count, _twenty_rows)


def folded(project, count, **feed):
    project.define(sales={"columns": DAILY, "key": ["id"], "as_of": BY_NAME, **feed})
    project.model("serving.total", TOTAL)
    return project.backfill_and_one_more(count, _twenty_rows)


def own_table(project, count):
    checks = [{"references": {"amount": "refined.sales.id"}}]
    project.define(sales={"columns": DAILY, "key": ["id"], "learn": "off", "checks": checks})
    return project.backfill_and_one_more(count, lambda number: [(number, max(number - 1, 0))])


def blame(project, count):
    project.define(sales={"columns": DAILY, "partition_by": "day", "learn": "off"})
    daily = "select day, sum(amount) as amount from refined.sales group by day"
    project.model("serving.daily", daily, checks=[{"expect": "amount >= 0"}])
    return project.backfill_and_one_more(count, lambda number: [(1, -1 if number % 5 == 4 else 1)], True)


def held(project, count):
    checks = [{"expect": "sum(amount) > 0"}]
    project.define(sales={"columns": DAILY, "key": ["id"], "learn": "off", "checks": checks})
    return project.backfill_and_one_more(count, lambda number: [(number, -1 if number < count else 1)], True)


def feeds(project, count):
    names = [f"sales{number}" for number in range(count)]
    project.define(**{name: {"columns": DAILY, "key": ["id"]} for name in names})
    for name in names:
        project.model(f"serving.{name}", TOTAL.replace("sales", name), checks=[{"expect": "amount > 0"}])
        project.deliver("first", DAILY, [("2026-01-01", 1, 1)], name)
    yield "first run", project.run()
    project.deliver("second", DAILY, [("2026-01-02", 2, 1)], names[0])
    yield "one more file", project.run()


def columns(project, count):
    dates = days(50)
    cells = {"int": int, "text": "t{}".format, "float": lambda value: value + 0.5, "date": dates.__getitem__}
    kinds = {f"c{number}": list(cells)[number % len(cells)] for number in range(count)}
    project.define(sales={"columns": {"id": "int", **kinds}, "key": ["id"]})
    rows = [(row, *(cells[kind](row % 50) for kind in kinds.values())) for row in range(200)]
    project.deliver("wide", ["id", *kinds], rows)
    yield "one file", project.run()


def partitions(project, count):
    dates = days(count)
    project.define(sales={"columns": DAILY, "partition_by": "day"})
    project.deliver("all", DAILY, [(dates[row % count], row, row) for row in range(20_000)])
    yield "one file", project.run()


def groups(project, count):
    checks = [
        {"drift": "sum(amount)", "per": "id", "within": "50%"},
        {"expect": "sum(amount) > 0", "per": "id"},
    ]
    project.define(sales={"columns": DAILY, "checks": checks})
    for day in days(2):
        project.deliver(day, DAILY, [(day, row % count, 10 + row % 3) for row in range(200_000)])
    yield "two files", project.run()


CASES = {
    "append": (append, 100, "files that append, with two models"),
    "merge": (partial(folded, mode="merge"), 100, "files that merge"),
    "snapshots": (partial(folded, mode="scd2", snapshot=True, track=["amount"]), 100, "`scd2` snapshots"),
    "own-table": (own_table, 30, "files with a check that reads the feed's own table"),
    "blame": (blame, 15, "files, of which one in five fails a whole-table model's check"),
    "held": (held, 30, "files that their feed's check holds"),
    "feeds": (feeds, 5, "feeds, each with a model"),
    "columns": (columns, 50, "columns"),
    "partitions": (partitions, 200, "partitions in 20,000 rows"),
    "groups": (groups, 10_000, "groups of checks with `per`, in 200,000 rows"),
}


def measure(name, work, repeats):
    case, few, subject = CASES[name]
    costs = {}
    for _ in range(repeats):
        for count in (10 * few, few):
            for step, cost in case(Project(work / "growth"), count):
                costs.setdefault(step, {}).setdefault(count, []).append(cost)
    return [
        ratio(
            f"{10 * few:,} / {few:,} {subject}: {step}",
            *(median(runs).cpu_seconds for runs in by_count.values()),
        )
        for step, by_count in costs.items()
    ]
