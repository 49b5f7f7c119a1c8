"""What the pages ask of the lake: each bounded answer is the right part of the whole one."""

import random

import pytest
from projects import Project
from review_page import HELD

from lakegate.checks.learned.past import past_value
from lakegate.lake.review import Review


def test_limit_and_offset_cut_the_whole_answer(april):
    lake = april.lake
    assert lake.deliveries(limit=2, offset=1) == lake.deliveries()[1:3]
    assert lake.log(limit=3, offset=2) == lake.log()[2:5]
    part, whole = lake.show("serving.summary", limit=1, offset=1), lake.show("serving.summary")
    assert (part.units, part.unit_count) == (whole.units[1:2], 3)
    with lake.sql("from range(10) order by 1 desc -- last first") as rows:
        assert (rows.count(), rows.fetchall(2, 3), rows.fetchall(offset=9)) == (10, [(6,), (5,)], [(0,)])


@pytest.mark.parametrize("ref", ["serving.total", "serving.summary", "readings/2026-02.csv"])
def test_limited_lineage_is_the_latest_part_of_the_whole(april, ref):
    whole, roomy, tight = (april.lake.lineage(ref, limit=limit) for limit in (None, 9, 1))
    assert (roomy.upstream, roomy.downstream, roomy.is_partial) == (whole.upstream, whole.downstream, False)
    assert tight.is_partial
    assert {*tight.upstream, *tight.downstream} < {*whole.upstream, *whole.downstream}
    assert "serving.summary@2026-03" in {unit.ref for unit in tight.units}


def test_measurements_end_at_the_ref(april):
    def labels(ref, **options):
        return list(
            dict.fromkeys(measurement.label for measurement in april.lake.measurements(ref, **options))
        )

    assert labels("readings/2026-02.csv") == ["2026-01.csv", "2026-02.csv"]
    assert labels(HELD, limit=2) == labels("readings", limit=2) == ["2026-03.csv", "2026-04.csv"]
    assert labels("serving.summary@2026-02") == ["2026-01", "2026-02"]


@pytest.mark.parametrize("catalog", ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def test_numbered_partitions_are_in_numeric_order(tmp_path, request, catalog):
    server = catalog == "postgres" and request.getfixturevalue("postgres")
    project = Project(tmp_path, server and {"catalog": server.url(server.new_database())})
    project.define(weeks={"columns": {"week": "int", "day": "text"}, "partition_by": "week"})
    project.model("serving.weeks", "from refined.weeks", partition_by="week", checks=[{"expect": "week > 0"}])
    project.model("serving.days", "select day, week as n from refined.weeks", partition_by="day")
    for name, weeks in (("a.csv", [9, 10]), ("b.csv", [2, 11])):
        project.send("weeks", name, [{"week": week, "day": "monday"} for week in weeks])
    lake = project.lake
    assert [unit.partition for unit in lake.show("weeks", limit=2, offset=1).units] == ["9", "10"]
    assert [measurement.label for measurement in lake.measurements("serving.weeks@10")] == ["2", "9", "10"]
    assert {measurement.label for measurement in lake.measurements("weeks/b.csv")} == {"a.csv", "b.csv"}
    assert lake.lineage("serving.days", limit=2).is_partial
    review, days = Review(lake), lake.unit("serving.days").id
    sources = review.neighbours(days, True, 9, 0)
    assert review.neighbours(days, True, 2, 1) == sources[1:3]
    assert sorted(review.delivery_names(sources).values()) == ["a.csv", "a.csv", "b.csv", "b.csv"]
    lake.recall("serving.weeks@9", "wrong")
    assert [entry.subject for entry in review.history("serving.weeks", 9)] == ["serving.weeks@9"]


def test_a_learned_checks_past_values_are_in_the_unit_it_measures(project):
    project.define(meters={"columns": {"size": "int", "note": "text", "code": "text"}, "learn": "hold"})
    dice = random.Random(1)
    for day in range(7):
        scale, note, code = (1000, "", "x" * 30) if day == 6 else (1, "read", "")
        rows = [
            {"size": dice.randint(90, 110) * scale, "note": note, "code": f"{code}c{dice.randint(10, 99)}"}
            for _ in range(100)
        ]
        project.drop("meters", f"{day}.csv", rows)
    [held] = project.lake.run().held
    with project.lake._reading() as (_, state):
        profile = state.findings(state.batches_by_id([str(held.id)]))[0].profile
    failed = {check.name: check.measured for check in held.checks if check.status == "failed"}
    for metric in ("size.size", "size.largest", "note.nulls", "code.length"):
        assert past_value(f"learned {metric}", profile) == pytest.approx(failed[f"learned {metric}"], 1e-4)
    sizes = [
        measurement.measured
        for measurement in project.lake.measurements(held.id)
        if measurement.check == "learned size.size"
    ]
    assert sizes == pytest.approx([100] * 6 + [100_000], 0.05)
