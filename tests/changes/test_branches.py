"""A branch is built apart, follows a recall, and is reused by `main`."""

import meters
import pytest

import lakegate

pytestmark = pytest.mark.slow

ITEMS = {"columns": {"id": "int", "qty": "int"}}
TOTAL = "select sum(qty)::int as qty from refined.items"


@pytest.fixture(params=["sqlite", pytest.param("team", marks=pytest.mark.slow)])
def project(request, project):
    if request.param == "team":
        postgres, s3 = request.getfixturevalue("postgres"), request.getfixturevalue("s3")
        project.settings = {"catalog": postgres.url(postgres.new_database()), "storage": s3.new_bucket()}
    project.settings["retain"] = "0s"
    return project


on_sqlite = pytest.mark.parametrize("project", ["sqlite"], indirect=True)


def start(project, **feed):
    project.define(items=ITEMS | feed)
    project.model("serving.total", TOTAL)
    project.model("serving.twice", "select 2 * qty as qty from serving.total")
    project.drop("items", "1.csv", "id,qty\n1,5\n")
    project.send("items", "2.csv", "id,qty\n2,6\n")
    return lakegate.open(project.root, branch="dev")


def rows(lake, query):
    with lake.sql(query) as result:
        return result.fetchall()


def units(lake):
    return rows(lake, "select id, locations from meta.units where is_current order by id")


@pytest.mark.parametrize("feed", [{}, {"mode": "merge", "key": "id"}], ids=["append", "merge"])
def test_a_branch_is_apart_from_main_until_main_reuses_all_of_it(project, feed):
    dev = start(project, **feed)
    before = units(project.lake), project.lake.log(), project.lake.lineage("items/1.csv")
    project.define(items=ITEMS | feed | {"derive": {"price": "qty * 10"}})
    project.model("serving.total", TOTAL.replace("(qty)", "(price)"))
    assert [change.table for change in dev.run().tables] == [
        "refined.items",
        "serving.total",
        "serving.twice",
    ]
    built = units(dev)
    assert dev.run().commit is None
    project.lake.gc()
    assert (rows(dev, "from serving.twice"), project.rows("from serving.twice")) == ([(220,)], [(22,)])
    assert (
        units(project.lake),
        project.lake.log()[-len(before[1]) :],
        project.lake.lineage("items/1.csv"),
    ) == before
    assert {unit.dataset for unit in dev.lineage("serving.twice").units} >= {"raw.items", "serving.total"}
    assert {diff.table: diff.columns_added for diff in dev.diff()}["refined.items"] == ("price",)
    assert project.lake.verify().ok

    project.lake.run()
    assert units(project.lake) == units(dev) == built
    project.lake.drop_branch("dev")
    project.lake.gc()
    assert project.rows("from serving.twice") == [(220,)]
    assert project.lake.verify(rebuild=True).ok


def test_it_keeps_its_base_until_it_is_run_and_takes_no_file(project, receiver):
    project.settings |= {"notify": receiver.url}
    dev = start(project, mode="replace")
    assert not dev.run().tables
    project.drop("items", "3.csv", "id,qty\n3,7\n")
    project.drop("items", "4.csv", "id,qty\nx,y\n")
    dev.run()
    assert len(dev.deliveries()) == 2
    assert not receiver.bodies
    project.lake.run()
    project.lake.gc()
    assert rows(dev, "from serving.twice") == [(12,)]
    assert project.lake.branches()[0].commits_behind == 1
    dev.run()
    assert rows(dev, "from serving.twice") == [(14,)]
    assert project.lake.gc().files


@pytest.mark.parametrize("feed", [{}, {"mode": "merge", "key": "id"}], ids=["append", "merge"])
def test_a_recall_holds_on_a_branch_at_once_and_leaves_its_models_dirty(project, feed):
    dev = start(project, **feed)
    edited = ITEMS | feed | {"derive": {"price": "qty * 10"}}
    project.define(items=edited)
    project.model("serving.ids", "select list(id order by id) from refined.items")
    dev.run()
    project.define(items=ITEMS | feed)
    (project.root / "models/serving/ids.sql").rename(project.root / "ids.sql")
    assert not project.lake.recall("items/1.csv", "wrong").dirty
    assert rows(dev, "select id from refined.items") == [(2,)]
    assert dev.show("items/1.csv").state == "recalled"
    with pytest.warns(lakegate.DirtyWarning):
        rows(dev, "from serving.ids")
    assert project.lake.branches()[0].needs_run
    assert not project.lake.status().needs_decision
    project.define(items=edited)
    (project.root / "ids.sql").rename(project.root / "models/serving/ids.sql")
    dev.run()
    assert rows(dev, "select * from serving.ids, refined.items") == [([2], 2, 6, 60)]
    assert not dev.status().needs_decision


@on_sqlite
def test_verdicts_and_approvals_stay_on_the_branch(project):
    dev = start(project, checks=[{"name": "small", "expect": "max(qty) < 9"}])
    project.send("items", "3.csv", "id,qty\n3,100\n")
    project.define(items=ITEMS)
    project.model("serving.rich", "from serving.total", checks=[{"expect": "qty > 1000"}])
    assert (
        "approve serving.rich --reason ... --branch dev" in project.cli("run", "--branch", "dev", code=3).out
    )
    project.cli("status", "--branch", "dev", code=3)
    (project.root / "models/serving/rich.sql").unlink()
    assert dev.run().published
    assert (project.files("held"), rows(dev, "from serving.total")) == (["3.csv"], [(111,)])
    assert rows(dev, "select count(*) from meta.deliveries where state = 'published'") == [(3,)]

    project.lake.drop_branch("dev")
    project.define(items=ITEMS | {"checks": [{"name": "small", "expect": "max(qty) < 9"}]})
    project.model("serving.rich", "from serving.total", checks=[{"expect": "qty > 1000"}])
    assert dev.run().refused
    assert not dev.approve("serving.rich", "only a trial").refused
    assert not dev.run().refused
    assert project.lake.run().refused


@on_sqlite
def test_only_the_changed_model_is_built_and_two_branches_share_it(project):
    meters.define(project)
    meters.deliver(project, [1, 2, 3])
    stored = set(project.root.rglob("*.parquet"))
    project.model("serving.regions", "select distinct region from serving.summary")
    (project.root / "models/serving/total.sql").unlink()
    one, two = (lakegate.open(project.root, branch=name) for name in ("one", "feature/two"))
    one.run()
    two.run()
    assert len(set(project.root.rglob("*.parquet")) - stored) == 1
    assert [branch.tables for branch in one.branches()] == [("serving.regions", "serving.total")] * 2
    assert (
        "There is no table serving.total"
        in project.cli("sql", "from serving.total", "--branch", "one", code=2).err
    )
    one.drop_branch("one")
    project.lake.gc()
    assert len(rows(two, "from serving.regions")) == 2
    two.drop_branch("feature/two")
    project.lake.gc()
    assert set(project.root.rglob("*.parquet")) == stored


@on_sqlite
def test_the_command_line(project, monkeypatch):
    start(project)
    assert "`lakegate run --branch dev` makes it" in project.cli("status", "--branch", "dev", code=2).err
    project.model("serving.twice", "select '@all | [x](y)' as note, 1 as plain_name")
    monkeypatch.setenv("LAKEGATE_BRANCH", "dev")
    assert project.cli("run").out.split() == ["branch", "dev", "serving.twice"]
    markdown = project.cli("diff", "--format", "markdown").out
    assert "| serving.twice | " in markdown
    assert "| note, plain_name | qty |" in markdown
    assert "` @all \\| [x](y) `" in markdown
    assert "main's head" in project.cli("branches").out
    for command in (["recall", "items/1.csv", "--reason", "x"], ["export", "duckdb"]):
        assert "works on main only" in project.cli(*command, code=2).err
    assert "main cannot be dropped" in project.cli("branches", "--drop", "main", code=2).err


def test_a_copy_of_the_lake_has_its_branches_tables(project, tmp_path):
    project.define(items={})
    project.send("items", "a.csv", "id\n1\n2\n")
    project.model("serving.counted", "select count(*) as n from refined.items")
    project.cli("run", "--branch", "trial")
    project.lake.copy(storage=str(tmp_path / "copy"))
    project.define({"storage": str(tmp_path / "copy")}, items={})
    assert project.cli("sql", "from serving.counted", "--branch", "trial", "--json").json == [{"n": 2}]


@on_sqlite
def test_a_branch_warns_of_a_withdrawn_unit_that_only_main_has_rebuilt(project):
    start(project)
    branch = lakegate.open(project.root, branch="dev")
    branch.run()
    project.lake.recall("serving.total", reason="wrong")
    project.model("serving.total", f"{TOTAL} where qty > 0")
    project.lake.run()
    with pytest.warns(lakegate.DirtyWarning, match="a recall has withdrawn serving.total"):
        assert branch.sql("from serving.twice").fetchall() == []
    branch.run()
    assert branch.sql("from serving.twice").fetchall() == project.rows("from serving.twice") != []
