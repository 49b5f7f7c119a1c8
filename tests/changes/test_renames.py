"""`renamed_from` keeps a history; a rename without it publishes nothing that was withdrawn."""

import pytest

pytestmark = pytest.mark.slow

ITEMS = {"columns": {"id": "int", "day": "date", "qty": "int"}, "files": "inbox/items/*"}
MODES = pytest.mark.parametrize(
    "mode", [{"partition_by": "day"}, {"mode": "merge", "key": "id"}], ids=["append", "merge"]
)


def send(project, n, qty=5, feed="items"):
    return project.send(feed, f"{n}.csv", f"id,day,qty\n{n},2026-03-0{n},{qty}\n")


def history(project, feed):
    project.define(items=feed)
    for n in (1, 2, 3):
        send(project, n)
    project.lake.recall("items/2.csv", "wrong")
    (project.root / "inbox/items/1.csv").unlink()


@MODES
@pytest.mark.parametrize("catalog", ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def test_a_feed_keeps_its_deliveries_baselines_and_lineage_and_nothing_is_rebuilt(
    project, mode, catalog, request
):
    if catalog == "postgres":
        server = request.getfixturevalue("postgres")
        project.settings["catalog"] = server.url(server.new_database())
    feed = ITEMS | mode | {"checks": [{"name": "steady", "drift": "sum(qty)", "within": "10%"}]}
    project.model("serving.total", "select sum(qty)::int from refined.items")
    history(project, feed)
    unit = project.lake.unit("serving.total")
    project.define(goods=feed | {"renamed_from": "items"})
    project.model("serving.total", "select sum(qty)::int from refined.goods")
    preview = project.lake.run(dry_run=True)
    assert (preview.renamed, preview.deliveries, preview.tables) == ((("items", "goods"),), (), ())
    assert project.lake.show("items/1.csv").state == "published"
    assert project.cli("run").out.split() == ["renamed", "items", "to", "goods"]
    assert project.lake.unit("serving.total").id == unit.id
    assert project.rows("select id from refined.goods", at=1) == [(1,)]
    assert "raw.goods" in {unit.dataset for unit in project.lake.lineage("serving.total").units}
    assert {check.table for check in project.lake.show("goods/3.csv").checks} == {"refined.goods"}
    assert [hole.ref for hole in project.lake.status().holes] == ["goods/2.csv"] * ("partition_by" in mode)
    assert "steady" in send(project, 4, qty=50).held[0].reason
    project.lake.recall("goods/1.csv", "wrong too")
    assert project.one("from serving.total") == 5
    assert project.lake.verify(rebuild=True).ok


@MODES
def test_a_forgotten_key_is_named_and_can_be_added_afterwards(project, mode):
    history(project, ITEMS | mode)
    project.define(goods=ITEMS | mode)
    project.drop("items", "4.csv", "id,day,qty\n4,2026-03-04,5\n")
    said = project.cli("run", code=3)
    assert "renamed_from: items" in said.out
    assert "The feed items is gone" in said.err
    project.define(goods=ITEMS | mode | {"renamed_from": "items"})
    project.lake.run()
    assert project.rows("select id from refined.goods order by id") == [(1,), (3,), (4,)]
    assert (project.files("held"), project.files("recalled")) == ([], ["2.csv"])
    assert project.lake.verify(rebuild=True).ok


@pytest.mark.parametrize("glob", ["{sender}/*.csv", "{sender}_*.csv"])
def test_a_sender_keeps_its_history_and_its_rows_take_the_new_name(project, glob):
    feed = ITEMS | {"files": f"inbox/items/{glob}", "derive": {"vendor": "_sender"}}
    project.define(items=feed | {"senders": {"north": {}, "south": {}}})

    def name(sender, n):
        return glob.format(sender=sender).replace("*", str(n))

    for sender, n in (("north", 1), ("north", 2), ("south", 3)):
        project.send("items", name(sender, n), f"id,day,qty\n{n},2026-03-01,5\n")
    project.lake.recall(f"items/{name('north', 2)}", "wrong")
    for n in (1, 2):
        old = project.root / "inbox/items" / name("north", n)
        project.drop("items", name("nord", n), old.read_bytes())
        old.unlink()
    project.define(items=feed | {"senders": {"nord": {"renamed_from": "north"}, "south": {}}})
    assert not project.lake.run().deliveries
    assert project.rows("select id, vendor from refined.items order by id") == [(1, "nord"), (3, "south")]
    assert project.lake.show(f"items/{name('nord', 2)}").state == "recalled"
    assert not project.lake.run().renamed
    assert project.lake.verify(rebuild=True).ok


def test_a_model_keeps_its_units_waivers_and_withdrawals(project):
    project.define(items=ITEMS | {"partition_by": "day"})
    options = {"partition_by": "day", "checks": [{"expect": "qty < 9"}]}
    project.model("refined.daily", "from refined.items", **options)
    send(project, 1)
    send(project, 2, qty=50)
    project.lake.approve("items/2.csv", "it is right")
    project.lake.recall("refined.daily@2026-03-01", "withdrawn")
    unit = project.lake.unit("refined.daily")
    (project.root / "models/refined/daily.sql").unlink()
    options["checks"].append({"unique": "id"})
    project.model("serving.days", "from refined.items", **options, renamed_from="refined.daily")
    assert not project.lake.run().refused
    assert project.lake.unit("serving.days").id == unit.id
    assert project.lake.verify(rebuild=True).ok


def test_a_name_that_is_still_in_use_or_a_branch_cannot_be_renamed_from(project):
    history(project, ITEMS)
    project.define(items=ITEMS, goods={"renamed_from": "items"})
    assert "`refined.items` is still defined" in project.cli("run", code=2).err
    project.define(goods={"renamed_from": "items"})
    assert "cannot rename items" in project.cli("run", "--branch", "dev", code=2).err


def test_a_decision_names_the_edits_that_it_applies(project):
    project.model("serving.total", "select sum(qty) from refined.items")
    project.model("serving.same", "select 1")
    history(project, ITEMS)
    assert not project.lake.recall("items/1.csv", "wrong", dry_run=True).edits
    project.define(items=ITEMS | {"max_quarantine": "50%"})
    project.model("serving.total", "select max(qty) from refined.items")
    said = project.cli("recall", "items/1.csv", "--reason", "wrong", "--dry-run").out
    assert "refined.items, serving.total  not run before; would be applied" in said
    project.lake.recall("items/1.csv", "wrong")
    logged = [entry.subject for entry in project.lake.log() if entry.action == "edited"]
    assert sorted(logged) == ["refined.items", "serving.total"]
