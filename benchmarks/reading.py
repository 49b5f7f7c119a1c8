"""How the row gate's time and memory grow with a file's size, and how fast a file past a limit is held.

    python benchmarks/reading.py [ROWS]

Each file is gated in a process of its own, on one thread, under a `memory_limit` of 256 MB.
"""

import gzip
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import chain
from pathlib import Path

import duckdb

from lakegate.engine import Engine
from lakegate.gate import GateTask, Part
from lakegate.project import Feed, Limits
from lakegate.storage import Storage
from lakegate.storage.stores import DiskStore

MEMORY_LIMIT = 256_000_000
FEED = {"columns": {"id": "int", "town": "text", "day": "date", "fee": "decimal(12,2)"}, "key": ["id"]}
SPANS = {"id": "1-9", "town": "10-19", "day": "20-29", "fee": "30-38"}
FIXED = {
    "read": {"format": "fixed"},
    "columns": {name: {"type": kind, "at": SPANS[name]} for name, kind in FEED["columns"].items()},
}


def copied(options: str, town: str = "town") -> Callable[[Path, int], None]:
    def write(path: Path, rows: int) -> None:
        duckdb.execute(f"""
            COPY (SELECT n AS id, {town} AS town, DATE '2026-01-01' + (n % 300)::INT AS day,
                         (n % 99991 / 100)::DECIMAL(12, 2) AS fee
                  FROM (SELECT range AS n, 'Köln ' || n % 977 AS town FROM range({rows})))
            TO '{path}' ({options})""")

    return write


def european(path: Path, rows: int) -> None:
    with path.open("w", encoding="cp1252", newline="\r\n") as text:
        text.write("Fees\n\nID;Town;Day;Fee\n")
        text.writelines(
            f"{number};Köln {number % 977};{number % 28 + 1}.03.2026;{number % 999},25\n"
            for number in range(rows)
        )


def one_bad_cell(path: Path, rows: int) -> None:
    copied("FORMAT csv")(path, rows)
    with path.open("a") as text:
        text.write("-1,Oslo,2026-01-01,unread\n")


def records(rows: int) -> Iterator[dict[str, object]]:
    for number in range(rows):
        day, fee = date(2026, 3, number % 28 + 1), Decimal(number % 99991).scaleb(-2)
        yield {"id": number, "town": f"Köln {number % 977}", "day": day, "fee": fee}


def with_total(path: Path, rows: int) -> None:
    copied("FORMAT csv")(path, rows)
    with path.open("a") as text:
        text.write(f",Yekun,,{sum(record['fee'] for record in records(rows))}\n")


def fixed_width(path: Path, rows: int) -> None:
    with path.open("w", encoding="utf-8") as text:
        text.writelines("{id:9}{town:10}{day}{fee:9}\n".format(**record) for record in records(rows))


def xml(path: Path, rows: int) -> None:
    row = '<row id="{id}"><town>{town}</town><day>{day}</day><fee>{fee}</fee></row>\n'
    with path.open("w", encoding="utf-8") as text:
        text.writelines(chain(["<rows>"], (row.format(**record) for record in records(rows)), ["</rows>"]))


def avro(path: Path, rows: int) -> None:
    import fastavro

    types = {"id": "long", "town": "string", "day": {"type": "int", "logicalType": "date"}}
    types["fee"] = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    with path.open("wb") as target:
        fastavro.writer(target, {"type": "record", "name": "row", "fields": fields}, records(rows), "deflate")


def orc(path: Path, rows: int) -> None:
    import pyarrow.orc
    import pyarrow.parquet

    copied("FORMAT parquet")(path, rows)
    pyarrow.orc.write_table(pyarrow.parquet.read_table(path), path, stripe_size=8 << 20)


def workbook(path: Path, rows: int) -> None:
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append(list(FEED["columns"]))
    for number in range(rows):
        sheet.append(
            [number, f"Köln {number % 977}", datetime(2026, 3, number % 28 + 1), number % 99991 / 100]
        )
    book.save(path)


# Each form with its share of ROWS. Those that are split outside the engine are slower, so they get fewer.
FORMS = {
    "clean CSV": (copied("FORMAT csv"), 1),
    "CSV, one bad cell": (one_bad_cell, 1),
    "CSV, gzip": (copied("FORMAT csv, COMPRESSION gzip"), 1),
    "CSV, European export": (european, 1),
    "CSV, a newline in every record": (copied("FORMAT csv", "town || chr(10) || 'West'"), 0.25),
    "CSV, a total at the end": (with_total, 1),
    "fixed width": (fixed_width, 1),
    "JSON Lines": (copied("FORMAT json"), 1),
    "JSON array": (copied("FORMAT json, ARRAY true"), 0.25),
    "XML": (xml, 0.25),
    "Parquet": (copied("FORMAT parquet"), 1),
    "Avro": (avro, 1),
    "ORC": (orc, 1),
    "xlsx": (workbook, 0.05),
}


def past_limits() -> Iterator[tuple[str, bytes]]:
    yield "one line of 200 MB", b"id\n" + b"x" * 200_000_000
    yield "100,000 columns", b",".join(b"c%d" % column for column in range(100_000)) + b"\n"
    yield "JSON 1,000,000 deep", b'{"id":' + b"[" * 1_000_000 + b"]" * 1_000_000 + b"}\n"
    yield "XML 1,000,000 deep", b"<?xml version='1.0'?>" + b"<a>" * 1_000_000
    yield "gzip that expands to 20 GB", gzip.compress(b"1\n" * 10_000_000) * 1000


def gate(path: Path) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as folder, path.open("rb") as stream:
        storage = Storage(DiskStore(Path(folder)), Path(folder))
        feed = Feed.model_validate(FEED | (FIXED if path.name == "fixed width" else {}) | {"learn": "off"})
        task = GateTask(
            "f", feed, (Part(storage.receive(stream, "raw"), path.name),), datetime.now(UTC), Limits()
        )
        engine = Engine(storage, threads=1, memory_limit=MEMORY_LIMIT)
        engine.session().close()
        began = time.process_time()
        [(gated, findings)] = engine.run(task)
        seconds = time.process_time() - began
        engine.close()
    holds = [result.message for result in findings.audit.results if result.holds]
    return {"seconds": seconds, "peak": peak_megabytes(), "accepted": gated.accepted, "holds": holds}


def peak_megabytes() -> str:
    """Linux only. `getrusage` would report the parent's peak if that were higher."""
    status = Path("/proc/self/status")
    lines = status.read_text().splitlines() if status.exists() else []
    return next((f"{int(line.split()[1]) // 1000} MB" for line in lines if line.startswith("VmHWM")), "?")


def measure(path: Path) -> dict:
    done = subprocess.run([sys.executable, __file__, "--gate", path], check=True, stdout=subprocess.PIPE)
    path.unlink()
    return json.loads(done.stdout)


def main(rows: int) -> None:
    duckdb.execute("SET enable_progress_bar = false")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sent"
        print("| form | rows at 1× | CPU at 1× | at 10× | ratio | peak memory at 1× | at 10× |")
        print("|---|---|---|---|---|---|---|")
        for name, (write, share) in FORMS.items():
            runs = []
            for count in (int(rows * share), int(rows * share) * 10):
                write(path.with_name(name), count)
                runs.append(measure(path.with_name(name)))
                assert (runs[-1]["accepted"], runs[-1]["holds"]) == (count, []), runs[-1]
            small, large = runs
            ratio = large["seconds"] / small["seconds"]
            times = f"{small['seconds']:.2f} s | {large['seconds']:.1f} s | {ratio:.1f}"
            print(
                f"| {name} | {small['accepted']:,} | {times} | {small['peak']} | {large['peak']} |",
                flush=True,
            )
        print("\n| file | held after | peak memory |\n|---|---|---|")
        for name, content in past_limits():
            path.write_bytes(content)
            run = measure(path)
            assert "`limits." in run["holds"][0], run
            print(f"| {name} | {run['seconds']:.2f} s | {run['peak']} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--gate"]:
        print(json.dumps(gate(Path(sys.argv[2]))))
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 200_000)
