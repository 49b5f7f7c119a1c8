"""Recall, dirty units, published files, locations, lineage and differences."""

import meters
import pytest

import lakegate

MARCH = "readings/2026-03.csv"


@pytest.fixture
def lake(project):
    """Four months, of which March reads 2 too high."""
    meters.define(project, publisher="metering@example.org", labels={"region": "eu"})
    project.drop("readings", meters.name(3), meters.readings(3, extra=2))
    meters.deliver(project, [1, 2, 4])
    return project.lake


def dirty(project):
    return sorted(unit.ref for unit in project.lake.status().dirty)


def test_a_recall_leaves_a_hole_until_it_is_filled(project, lake):
    old = lake.unit("serving.summary@2026-04")
    result = lake.recall(MARCH, reason="misread")
    assert (result.commit, meters.monthly(project), project.one("from serving.total")) == (2, {2: 40}, 40)
    assert lake.unit(old.id).is_recalled and lake.unit(MARCH).recall_time
    assert lake.recall(MARCH, reason="again").commit is None
    assert lake.run().commit is None
    meters.deliver(project, [3])
    assert meters.monthly(project) == {2: 40, 3: 40, 4: 40}


def test_rejecting_a_recalled_delivery_accepts_its_hole(project, lake):
    lake.recall(MARCH, reason="misread")
    lake.reject(MARCH, reason="no correction will come")
    assert (meters.monthly(project), project.files("recalled")) == ({2: 40, 4: 80}, ["2026-03.csv"])


def test_a_dry_run_shows_the_plan_that_the_recall_then_follows(project, lake):
    correction = project.write("fixed.csv", "subscriber,period,region,index\n" + "".join(
        ",".join(map(str, row.values())) + "\n" for row in meters.readings(3)))  # fmt: skip
    planned = lake.recall(MARCH, reason="misread", replace_with=correction, dry_run=True)
    assert meters.monthly(project) == {2: 40, 3: 48, 4: 32}
    assert len(lake.deliveries()) == 4
    done = lake.recall(MARCH, reason="misread", replace_with=correction)
    assert [(change.table, change.built, change.withdrawn) for change in planned.tables] == [
        (change.table, change.built, change.withdrawn) for change in done.tables
    ]
    assert {unit.id for unit in planned.recalled} == {unit.id for unit in done.recalled}
    assert [change.diff for change in planned.tables if change.diff] == list(lake.diff())
    assert lake.recall(MARCH, reason="misread", replace_with=correction).commit is None


def test_a_correction_that_fails_is_held_and_the_recall_still_lands(project, lake):
    result = lake.recall(MARCH, reason="misread", replace_with=meters.readings(3, scale=1000))
    assert result.needs_decision and [delivery.state for delivery in result.deliveries] == [
        "recalled",
        "held",
    ]
    assert meters.monthly(project) == {2: 40}


def test_a_correction_releases_the_delivery_that_the_bad_one_got_held(project):
    meters.define(project)
    meters.deliver(project, [1, 2])
    meters.deliver(project, [3], extra=12)
    [held] = meters.deliver(project, [4]).held
    assert f"{MARCH} (published)" in next(check for check in held.checks if check.holds).suspects
    assert project.lake.recall(MARCH, reason="misread", replace_with=meters.readings(3)).commit == 3
    assert meters.monthly(project) == {2: 40, 3: 40, 4: 40}


def test_without_a_rebuild_the_models_are_dirty_and_warn_until_the_next_run(project, lake):
    lake.recall(MARCH, reason="misread", replace_with=meters.readings(3), rebuild=False)
    assert project.one("select count(*) from refined.readings") == 12
    assert dirty(project) == [
        "refined.consumption@2026-03", "refined.consumption@2026-04",
        "serving.summary@2026-03", "serving.summary@2026-04", "serving.total",
    ]  # fmt: skip
    with pytest.warns(lakegate.DirtyWarning):
        assert meters.monthly(project) == {2: 40, 3: 48, 4: 32}
    assert project.cli("sql", "from serving.summary where period = '2026-02'").err == ""
    lake.run()
    assert (dirty(project), meters.monthly(project)) == ([], {2: 40, 3: 40, 4: 40})


def test_when_one_rebuild_fails_all_reports_stay_dirty_together(project):
    project.define(x={"columns": {"n": "int"}})
    project.model("serving.a", "select sum(n)::int as n from refined.x", checks=[{"expect": "n > 5"}])
    project.model("serving.b", "select max(n)::int as n from refined.x")
    project.drop("x", "1.csv", "n\n1\n")
    project.send("x", "2.csv", "n\n10\n")
    assert project.lake.recall("x/2.csv", reason="test data").refused
    assert project.rows("from refined.x") == [(1,)]
    assert project.lake.run().needs_decision
    assert dirty(project) == ["serving.a", "serving.b"]
    project.send("x", "3.csv", "n\n7\n")
    assert (dirty(project), project.rows("from serving.a, serving.b")) == ([], [(8, 7)])


def test_a_superseded_unit_is_valid_history_until_its_source_is_recalled(project, lake):
    old = lake.unit("serving.total")
    meters.deliver(project, [5])
    assert (lake.unit(old.id).is_current, lake.unit(old.id).is_recalled, lake.unit(old.id).is_dirty) == (
        False,
    ) * 3
    lake.recall("readings/2026-05.csv", reason="it came after")
    assert not lake.unit(old.id).is_dirty
    lake.recall(MARCH, reason="it came before")
    assert lake.unit(old.id).is_dirty


def test_a_recalled_model_unit_stays_withdrawn_until_its_inputs_change(project, lake):
    lake.recall("refined.consumption@2026-04", reason="looks wrong")
    assert lake.recall("refined.consumption@2026-04", reason="looks wrong").commit is None
    meters.deliver(project, [5])
    assert meters.monthly(project) == {2: 40, 3: 48, 5: 40}
    lake.recall(MARCH, reason="misread", replace_with=meters.readings(3))
    assert meters.monthly(project) == {2: 40, 3: 40, 4: 40, 5: 40}


def test_an_ambiguous_ref_lists_what_it_could_mean(project, lake):
    assert (
        "refined.consumption@2026-03"
        in project.cli("recall", "refined.consumption", "--reason", "x", code=2).err
    )
    assert "2026-04" in project.cli("recall", "serving.summary@2026-4", "--reason", "x", code=2).err
    assert (
        lake.recall("refined.readings@2026-03", reason="one whole delivery").deliveries[0].file
        == "2026-03.csv"
    )


def test_a_published_file_turns_dirty_and_names_who_must_make_it_again(project, lake):
    image = project.write("chart.png", b"\x89PNG one")
    arguments = ["publish", "charts", image, "--source", "serving.total", "--publisher", "bi@example.org"]
    chart = project.cli(*arguments, "--label", "team=bi", "--json").json
    assert (chart["schema"], chart["labels"]) == (None, {"team": "bi"})
    lake.publish("reports", project.write("year.pdf", b"%PDF"), sources=["charts/chart.png"])
    lake.recall(MARCH, reason="misread", replace_with=meters.readings(3))
    assert dirty(project) == ["charts/chart.png", "reports/year.pdf"]
    assert "bi@example.org must make and publish it again" in project.cli("status", code=3).out
    project.cli(*arguments)
    assert dirty(project) == ["reports/year.pdf"] and lake.unit(chart["id"]).is_recalled


def test_recalling_a_file_dirties_what_was_made_from_it(project, lake):
    chart = lake.publish("charts", project.write("chart.png", b"one"))
    lake.publish("reports", project.write("year.pdf", b"%PDF"), sources=[chart.id])
    assert [
        unit.ref for unit in lake.recall("charts/chart.png", reason="wrong axis", dry_run=True).dirty
    ] == ["reports/year.pdf"]
    assert dirty(project) == []
    lake.recall("charts/chart.png", reason="wrong axis", replace_with=project.write("new.png", b"two"))
    assert dirty(project) == ["reports/year.pdf"]
    assert lake.fetch("charts/chart.png").read_bytes() == b"two"


@pytest.mark.parametrize("harm", ["missing", "damaged"])
def test_a_read_prefers_a_location_by_label_and_falls_back(project, lake, tmp_path, harm):
    first = lake.fetch("serving.total")
    lake.replicate("serving.total", tmp_path / "eu", labels={"region": "eu"})
    meters.define(project, {"prefer": {"region": "eu"}})
    copy = lake.fetch("serving.total")
    assert copy.is_relative_to(tmp_path / "eu") and lake.unit("serving.total").locations[0].labels == {
        "region": "eu"
    }
    copy.unlink() if harm == "missing" else copy.write_bytes(bytes(copy.stat().st_size))
    assert harm in project.cli("sql", "from serving.total").err
    assert project.one("from serving.total") == 120
    first.unlink()
    assert "verify" in project.cli("sql", "from serving.total", code=1).err


def test_lineage_runs_from_a_served_partition_to_files_and_publishers(project, lake):
    lineage = lake.lineage("serving.summary@2026-03")
    files = [
        (unit.ref, unit.publisher, unit.labels) for unit in lineage.units if unit.dataset == "raw.readings"
    ]
    assert files == [
        (f"readings/2026-0{month}.csv", "metering@example.org", {"region": "eu"}) for month in (2, 3)
    ]
    assert [lake.unit(built).ref for _, built in lineage.downstream] == ["serving.total"]
    assert "└─ readings/2026-03.csv" in project.cli("lineage", "serving.total").out
    assert project.cli("lineage", MARCH, "--direction", "down", "--format", "mermaid").out.count("-->") == 7


def test_diff_counts_rows_added_removed_and_changed(project):
    project.define(stock={"columns": {"id": "int", "qty": "int"}, "key": "id", "mode": "replace"})
    project.model("serving.total", "select sum(qty)::int as n from refined.stock")
    project.send("stock", "1.csv", "id,qty\n1,1\n2,2\n3,3\n")
    project.send("stock", "2.csv", "id,qty\n1,1\n2,9\n4,4\n5,5\n")
    assert [(diff.table, diff.added, diff.removed, diff.changed) for diff in project.lake.diff()] == [
        ("refined.stock", 2, 1, 1), ("serving.total", 0, 0, 1),
    ]  # fmt: skip
    assert project.cli("diff", 0, 1, "--table", "refined.stock", "--json").json[0]["added"] == 3
    project.model("serving.total", "select max(qty)::int as n, 1 as one from refined.stock")
    assert "0 added, 0 removed, 1 changed; new columns: one" in project.cli("run", "--dry-run").out
    assert project.one("from serving.total") == 19


def test_a_hole_can_be_accepted_after_its_correction_was_rejected(project, lake):
    lake.recall(MARCH, "misread", replace_with=meters.readings(3, scale=1000))
    lake.reject(MARCH, "still wrong")
    assert meters.monthly(project) == {2: 40}
    lake.reject(MARCH, "no other will come")
    assert meters.monthly(project) == {2: 40, 4: 80}


def test_a_model_stays_dirty_until_the_undeclared_column_that_it_needs_comes_back(project):
    project.define(x={"columns": {"n": "int"}})
    project.drop("x", "1.csv", "n\n1\n")
    project.send("x", "2.csv", "n,note\n2,a\n")
    project.model("serving.notes", "select max(note) from refined.x")
    project.lake.run()
    assert project.lake.recall("x/2.csv", "test data").dirty
    project.send("x", "3.csv", "n,note\n3,b\n")
    assert project.one("from serving.notes") == "b"


@pytest.mark.parametrize("mode", ["merge", "scd2"])
def test_a_model_with_no_unit_to_mark_is_still_dirty_after_a_recall(project, mode):
    feed = {"mode": mode, "key": "id", "snapshot": True, "partition_by": "v", "allow_empty": True}
    project.define(x={"columns": {"id": "int", "v": "int"}, **feed})
    current = " where _valid_to is null" * (mode == "scd2")
    project.model("serving.ids", f"select id from refined.x{current}")
    project.send("x", "a.csv", "id,v\n1,5\n")
    project.send("x", "b.csv", "id,v\n")
    project.lake.recall("x/b.csv", reason="sent empty", rebuild=False)
    assert "serving.ids" in project.cli("status", code=3).out
    with pytest.warns(lakegate.DirtyWarning):
        assert project.rows("from serving.ids") == []
    project.lake.run()
    assert project.rows("from serving.ids") == [(1,)]
    assert not project.lake.status().needs_decision


@pytest.mark.parametrize("checked", ["feed", "model"])
def test_a_hold_stands_while_its_check_cannot_be_run_again(project, checked):
    columns, reference = {"id": "int"}, [{"references": {"id": "refined.known.id"}}]
    project.define(
        x={"columns": columns, "checks": reference * (checked == "feed")},
        known={"columns": columns},
        other={"columns": columns},
    )
    project.model("serving.ids", "from refined.x anti join refined.other using (id)", checks=reference)
    project.drop("known", "a.csv", "id\n1\n")
    project.send("other", "a.csv", "id\n2\n")
    [held] = project.send("x", "bad.csv", "id\n9\n").held
    project.lake.recall("other/a.csv", reason="wrong", rebuild=False)
    assert [(delivery.id, delivery.reason) for delivery in project.lake.status().held] == [
        (held.id, held.reason)
    ]
    project.send("known", "b.csv", "id\n9\n")
    assert project.rows("from serving.ids") == [(9,)]


@pytest.mark.parametrize(("files", "built"), [("inbox/items/**", ()), ("inbox/items/{sender}/*", ("1",))])
def test_a_partition_that_only_loses_a_delivery_is_built_only_with_senders(project, files, built):
    project.define(items={"files": files, "columns": {"day": "int", "n": "int"}, "partition_by": "day"})
    project.drop("items", "north/a.csv", "day,n\n1,1\n")
    project.send("items", "south/b.csv", "day,n\n1,2\n")
    [change] = project.lake.recall("items/north/a.csv", reason="a test export").tables
    assert (change.built, change.withdrawn) == (built, ("1",))
