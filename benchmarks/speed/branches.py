"""What a branch costs, in a lake of many deliveries and in one of few."""

from history import history_project
from timing import Figure, lakegate, median, ratio


def measure(work, repeats):
    made, edited, written = {}, {}, 0
    for count in (2_000, 20):
        project, _ = history_project(work, count)
        lakegate(project, "run")
        before = set(project.rglob("*.parquet"))
        made[count] = median(
            [lakegate(project, "run", "--branch", f"new-{n}") for n in range(repeats)]
        ).seconds
        written += len(set(project.rglob("*.parquet")) - before)
        costs = []
        for n in range(repeats):
            (project / "models/serving/trial.sql").write_text(f"select {n} as n")
            costs.append(lakegate(project, "run", "--branch", "trial"))
        edited[count] = median(costs).seconds
    return [
        ratio("making a branch after 2,000 deliveries / after 20", made[2_000], made[20]),
        Figure("table files that it writes", str(written)),
        ratio("adding a small model to one, likewise", edited[2_000], edited[20]),
    ]
