"""A small meter project: readings, consumption with a lookback, a summary, and a whole-table total."""

REGIONS = ["east", "west"]
COLUMNS = {
    "subscriber": "text",
    "period": "text",
    "region": {"type": "text", "values": REGIONS},
    "index": {"type": "int", "required": True},
}
CONSUMPTION = """
    select subscriber, period, region, index - lag(index) over (partition by subscriber order by period) as m3
    from refined.readings qualify m3 is not null"""


def period(month):
    return f"2026-{month:02d}"


def name(month):
    return f"{period(month)}.csv"


def readings(month, scale=1, extra=0):
    """Four meters that each use 10 a month, so a sound month totals 40."""
    return [
        {
            "subscriber": f"A{meter}",
            "period": period(month),
            "region": REGIONS[meter % 2],
            "index": (meter * 1000 + month * 10 + extra) * scale,
        }
        for meter in range(1, 5)
    ]


def define(project, settings=None, **feed):
    contract = {"columns": COLUMNS, "key": ["subscriber", "period"], "partition_by": "period", **feed}
    project.define(settings, readings=contract)
    negative = {"name": "negative", "expect": "m3 >= 0"}
    project.model("refined.consumption", CONSUMPTION, partition_by="period", lookback=1, checks=[negative])
    project.model(
        "serving.summary",
        "select region, period, sum(m3)::bigint as m3 from refined.consumption group by all",
        partition_by="period",
        checks=[{"name": "steady", "drift": "sum(m3)", "per": "region", "within": "150%"}],
    )
    project.model("serving.total", "select sum(m3)::bigint as m3 from serving.summary")


def deliver(project, months, **fault):
    for month in months:
        project.drop("readings", name(month), readings(month, **fault))
    return project.lake.run()


def monthly(project, at=None):
    """Consumption by month number."""
    return dict(project.rows("select period[6:]::int, sum(m3)::int from serving.summary group by 1", at))
