"""Small changes to a large merge table, against delta-rs."""

import json

import duckdb
from timing import Figure, fresh, lakegate, median, ratio, script, size

import lakegate as api

ROWS, CHANGED, DELIVERIES = 10_000_000, 10_000, 50
READ = "select count(*), sum(balance)::bigint, max(name) from refined.accounts"

DELTA = """
import sys, pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake
table, file = sys.argv[1:]
if DeltaTable.is_deltatable(table):
    merge = DeltaTable(table).merge(pq.read_table(file), "t.id = s.id", source_alias="s", target_alias="t")
    merge.when_matched_update_all().when_not_matched_insert_all().execute()
else:
    write_deltalake(table, pq.read_table(file))
"""


def measure(work, repeats):
    project, delta = fresh(work / "merge"), fresh(work / "delta")
    columns = {"id": "int", "name": "text", "balance": "int"}
    # A first load of everything is no baseline for the changes that follow.
    feed = {"mode": "merge", "key": "id", "columns": columns, "learn": "warn"}
    (project / "lakegate.yaml").write_text(json.dumps({"feeds": {"accounts": feed}}))
    lake = api.open(project)
    lake.ingest("accounts", _file(work, 0))
    script(DELTA, delta, _file(work, 0))
    table_size = lake.unit("refined.accounts").size
    read_fresh = median([lakegate(project, "sql", READ) for _ in range(repeats)])
    before, ours, theirs = size(project / "lake"), [], []
    for number in range(1, repeats + 1):
        ours.append(lakegate(project, "ingest", "accounts", _file(work, number)))
        theirs.append(script(DELTA, delta, _file(work, number)))
    written = (size(project / "lake") - before) / repeats / table_size
    _require_equal(lake, delta)
    for number in range(repeats + 1, DELIVERIES + 1):
        lake.ingest("accounts", _file(work, number))
    read_later = median([lakegate(project, "sql", READ) for _ in range(repeats)])
    return [
        ratio("merging 10,000 rows into 10 million / delta-rs", median(ours).seconds, median(theirs).seconds),
        Figure("bytes written / the table's size", f"{written:.2%}"),
        ratio("reading it after 50 merges / fresh", read_later.seconds, read_fresh.seconds),
    ]


def _file(work, number):
    path = work / f"accounts_{number:02d}.parquet"
    step = ROWS // CHANGED if number else 1
    if not path.exists():
        duckdb.execute(f"""
            COPY (SELECT i AS id, 'holder ' || i AS name, (hash(i, {number}) % 100000)::BIGINT AS balance
                  FROM range({number}, {ROWS}, {step}) t(i)) TO '{path}'""")
    return path


def _require_equal(lake, delta):
    from deltalake import DeltaTable

    theirs = duckdb.sql(READ.replace("refined.accounts", f"read_parquet({DeltaTable(delta).file_uris()})"))
    assert lake.sql(READ).fetchall() == theirs.fetchall()
