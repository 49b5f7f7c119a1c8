"""What Spark adds to a run: the same tiny deliveries, embedded and on a cluster.

    python benchmarks/spark_overhead.py [MASTER]

Each delivery is two tasks, one to gate it and one to build its partition, and each run is two Spark jobs. The
work is next to nothing, so the difference is overhead. By default, two local executors of one core each.
"""

import sys
import tempfile
import time
from pathlib import Path

import lakegate

FEW, MANY = 2, 22
PROJECT = """
feeds:
  days: {files: inbox/*.csv, columns: {day: int}, partition_by: day, settle: 0s, learn: off}
"""
MODEL = "/* lakegate\npartition_by: day\n*/ select day, count(*) as n from refined.days group by day"


def run_seconds(deliveries: int, spark: str | None) -> float:
    with tempfile.TemporaryDirectory() as folder:
        files = {f"inbox/{day}.csv": f"day\n{day}\n" for day in range(deliveries)}
        files["lakegate.yaml"] = PROJECT + (f"spark: {spark}\n" if spark else "")
        files["models/serving/counts.sql"] = MODEL
        for name, text in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)
        lake, start = lakegate.open(folder), time.perf_counter()
        lake.run()
        elapsed = time.perf_counter() - start
        assert lake.sql("select sum(n) from serving.counts").fetchall() == [(deliveries,)]
        return elapsed


def main(master: str = "local-cluster[2,1,1024]") -> None:
    times = {}
    for name, spark in (("embedded", None), ("Spark", master)):
        first, few, many = times[name] = [run_seconds(count, spark) for count in (FEW, FEW, MANY)]
        print(f"{name}: first run {first:.1f} s; {2 * FEW} tasks {few:.2f} s; {2 * MANY} tasks {many:.2f} s")
    first, few, many = (there - here for here, there in zip(*times.values(), strict=True))
    per_task = (many - few) / (2 * (MANY - FEW))
    print(f"Spark adds {first - few:.0f} s to start, and {1000 * per_task:.0f} ms a task")


if __name__ == "__main__":
    main(*sys.argv[1:])
