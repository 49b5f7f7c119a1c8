"""The backfill's loads, checks and models as a plain DuckDB loop: plain_loop.py INBOX OUT"""

import sys
from pathlib import Path

import duckdb

inbox, out = sys.argv[1:]
run = duckdb.connect().execute
types = dict.fromkeys(["subscriber", "period", "region", "type", "index", "unit"], "VARCHAR")
types["index"] = "BIGINT"

for index, file in enumerate(sorted(Path(inbox).glob("*.csv"))):
    readings, consumption, summary = (f"'{out}/{table}{index}.parquet'" for table in "rcs")
    window = [f"{out}/r{earlier}.parquet" for earlier in range(max(index - 1, 0), index + 1)]
    for statement in [
        f"copy (from read_csv('{file}', auto_detect=false, header=true, columns={types})) to {readings}",
        f"select count(*), count(distinct (subscriber, period)), count(distinct region) from {readings}",
        f"""copy (select subscriber, period, region,
                         "index" - lag("index") over (partition by subscriber order by period) as m3
                  from read_parquet({window}) qualify m3 is not null) to {consumption}""",
        f"select count(*) filter (m3 < 0) from {consumption}",
        f"copy (select region, period, sum(m3)::bigint m3 from {consumption} group by all) to {summary}",
        f"select region, sum(m3) from {summary} group by 1",
    ]:
        run(statement).fetchall()
