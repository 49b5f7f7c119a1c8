import shutil
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import pytest
from integration_parts import REPOSITORY, needs, recipe, shell

import lakegate
from lakegate.dlt import load

pytestmark = [needs("dlt"), pytest.mark.slow]

ORDERS = {"columns": {"id": "int", "total": "int"}, "max_quarantine": "50%"}


@pytest.fixture
def pipeline(project, tmp_path, monkeypatch):
    import dlt

    monkeypatch.setenv("DLT_DATA_DIR", str(tmp_path / "dlt"))
    return dlt.pipeline("shop", str(tmp_path / "dlt"), destination=lakegate.dlt_destination(project.root))


def shop(count=3):
    import dlt

    orders = dlt.resource([[{"id": id, "total": 1}] for id in range(count)], name="orders")
    return [orders, dlt.resource([{"name": "Shop"}], name="shops")]


def test_a_load_in_many_files_is_one_delivery_a_table_and_one_commit(project, pipeline, monkeypatch):
    monkeypatch.setenv("DATA_WRITER__FILE_MAX_ITEMS", "2")
    monkeypatch.setenv("DATA_WRITER__BUFFER_MAX_ITEMS", "2")
    project.define(orders=ORDERS, shops={})
    [package] = pipeline.run(shop(7)).load_packages
    assert len(package.jobs["completed_jobs"]) > 4
    landed = {
        (delivery.feed, delivery.file, delivery.rows_accepted, delivery.commit)
        for delivery in project.lake.deliveries()
    }
    assert landed == {
        (feed, f"{package.load_id}.parquet", rows, 1) for feed, rows in (("orders", 7), ("shops", 1))
    }
    assert [name for name, _ in project.lake.sql("from refined.orders").schema] == ["id", "total"]


@pytest.mark.parametrize(
    "step", ["lakegate.pipeline.run.receive", "lakegate.pipeline.run.judge", f"{load.__name__}.update_sinks"]
)
def test_a_retry_lands_exactly_once(project, pipeline, monkeypatch, step):
    from dlt.pipeline.exceptions import PipelineStepFailed

    project.define(orders=ORDERS, shops={})
    with monkeypatch.context() as patch, pytest.raises(PipelineStepFailed, match="division"):
        patch.setattr(step, lambda *_: 1 / 0)
        pipeline.run(shop())
    pipeline.run()
    assert [delivery.state for delivery in project.lake.deliveries()] == ["published"] * 2
    assert project.one("select count(*) from refined.orders") == 3 and not pipeline.has_pending_data


def test_a_table_with_no_feed_waits_in_dlt(project, pipeline):
    from dlt.pipeline.exceptions import PipelineStepFailed

    project.define(orders=ORDERS)
    with pytest.raises(PipelineStepFailed, match="`shops` has no feed"):
        pipeline.run(shop())
    assert not project.lake.deliveries()
    project.define(orders=ORDERS, shops={})
    pipeline.run()
    assert len(project.files("published")) == 2


def test_values_reach_the_gate_as_the_source_gave_them(project, pipeline):
    columns = {"total": "int", "price": "decimal(9,2)", "at": "timestamp", "lines": "json", "Ship To": "text"}
    project.define(orders=ORDERS | {"columns": columns})
    good = {
        "total": 1,
        "price": Decimal("1.25"),
        "at": "2026-01-02T03:04:05",
        "lines": [{"n": 1}],
        "Ship To": "x",
    }
    pipeline.run([good, good | {"total": "lots"}], table_name="orders")
    assert project.rows("from refined.orders") == [
        (1, Decimal("1.25"), datetime(2026, 1, 2, 3, 4, 5), '[{"n":1}]', "x")
    ]
    assert "lots" in str(project.one("select _record from quarantine.orders"))


def tables(**items):
    import dlt

    return [dlt.resource(own, name=name) for name, own in items.items()]


def test_no_value_is_forced_into_the_type_of_the_first(project, pipeline):
    import pandas as pd
    import pyarrow as pa

    ten, long = datetime(2026, 3, 1, 10), "12345678901234567.89"
    times = [ten.isoformat(), f"{ten}+01:00", ten, ten.replace(tzinfo=timezone(timedelta(hours=1)))]
    texts = ["01234", "0x10", "9" * 30, ten.isoformat(), "lots"]
    # By table: the column's type, what is sent, and what is published. The rest is quarantined.
    cases = {
        "texts": ("text", [90210, *texts, Decimal("1.10")], ["90210", *texts, "1.10"]),
        "ints": ("int", [1, "0x10", "1_000", 2.5, True, 2**63], ["1"]),
        "bools": ("bool", [True, 7, "no"], ["true", "false"]),
        "amounts": ("decimal(38,2)", [1.5, long, 2**53 + 1, 1.234], ["1.50", long, f"{2**53 + 1}.00"]),
        "places": ("decimal(38,12)", [Decimal("0.123456789012")], ["0.123456789012"]),
        "nested": ("json", [{"a": [1]}, "12", 12], ['{"a":[1]}', '"12"', "12"]),
        "instants": (
            "timestamptz",
            [*times[2:], 1772359200, 10**18, *times[:2]],
            ["2026-03-01 09:00:00+00"] * 4,
        ),
        "locals": ("timestamp", [*times, f"{ten}.000000001"], [str(ten)] * 4),
    }
    items = {name: [{"theValue": value} for value in sent] for name, (_, sent, _) in cases.items()}
    zoned_or_not = [[ten], [datetime(2026, 3, 1, 9, tzinfo=UTC)]]
    frames = {
        "arrow_times": ("timestamptz", zoned_or_not, ["2026-03-01 09:00:00+00"] * 2),
        "pandas_times": ("timestamp", [*zoned_or_not, [pd.Timestamp(f"{ten}.000000001")]], [str(ten)] * 2),
        "arrow_types": ("int", [[2**62 + 1], [2.0], [True]], [str(2**62 + 1), "2"]),
        "arrow_wide": ("decimal(38,2)", [pa.array([Decimal(long)], pa.decimal256(50, 2))], [long]),
    }
    for name, (_, sent, _) in frames.items():
        items[name] = [(pd.DataFrame if "pandas" in name else pa.table)({"theValue": part}) for part in sent]
    cases |= frames
    settings = {"max_quarantine": "100%", "read": {"timezone": "Europe/Oslo"}}
    project.define(**{name: {"columns": {"the_value": case[0]}} | settings for name, case in cases.items()})
    pipeline.run(tables(**items), loader_file_format="parquet")
    for name, (_, sent, right) in cases.items():
        assert project.rows(f"select the_value::varchar from refined.{name}") == [(text,) for text in right]
        assert project.one(f"select count(*) from quarantine.{name}") == len(sent) - len(right)


def test_a_load_with_no_typed_column_blocks_nothing(project, pipeline):
    import dlt

    feed = {"columns": {"id": "int"}, "allow_empty": True}
    project.define(nulls=feed, bare=feed, keyless=feed)
    pipeline.run(tables(nulls=[{"id": None}], bare=[dlt.mark.materialize_table_schema()], keyless=[{}]))
    landed = {
        delivery.feed: (delivery.state, delivery.rows_accepted) for delivery in project.lake.deliveries()
    }
    assert (landed["nulls"], landed["bare"]) == (("published", 1), ("published", 0))
    assert landed["keyless"][0] == "held" and not pipeline.has_pending_data


def test_hard_deletes_wait_for_delete_when_and_discarded_values_stay_out(project, pipeline, caplog):
    feed = {"columns": {"id": "int", "gone": "bool"}, "mode": "merge", "key": "id"}
    project.define(orders=feed)
    hints = {"write_disposition": "merge", "primary_key": "id", "columns": {"gone": {"hard_delete": True}}}
    hints |= {"table_name": "orders", "schema_contract": {"columns": "discard_value"}}
    pipeline.run([{"id": 1, "gone": False}, {"id": 2}], **hints)
    pipeline.run([{"id": 1, "gone": True}, {"id": 3, "secret": "x"}], **hints)
    assert len(project.files("held")) == 1 and "`delete_when`" in caplog.text
    project.define(orders=feed | {"delete_when": "gone"})
    project.lake.run()
    assert project.rows("from refined.orders order by id") == [(2, None), (3, None)]


def test_another_destination_is_left_as_it_was(project, pipeline, tmp_path):
    import dlt
    import pyarrow as pa

    received = []
    sink = dlt.destination(
        lambda items, table: received.extend(items if isinstance(items, list) else items.to_pylist()),
        name="sink",
        loader_file_format="typed-jsonl",
    )
    other = dlt.pipeline("other", str(tmp_path / "dlt"), destination=sink())
    other.run(tables(a=[{"v": 1}, {"v": "01"}], b=pa.table({"v": [datetime(2026, 3, 1)]})))
    assert {row["v"] for row in received} == {1, datetime(2026, 3, 1, tzinfo=UTC)}


def test_frames_replace_a_table_and_an_empty_load_meets_the_gate(project, pipeline):
    import pyarrow as pa

    project.define(orders=ORDERS | {"mode": "replace"})
    for rows in (pa.table({"id": [1, 2], "total": [1, 1]}), pa.table({"id": [3], "total": [1]}), []):
        pipeline.run(rows, table_name="orders", write_disposition="replace")
    assert [delivery.state for delivery in project.lake.deliveries()] == ["published", "published", "held"]
    assert project.rows("from refined.orders") == [(3, 1)]


def test_a_hold_is_logged_and_does_not_fail_the_load(project, pipeline, caplog):
    project.define(orders=ORDERS | {"checks": [{"expect": "count(*) > 5"}]})
    pipeline.run([{"id": 1, "total": 1}], table_name="orders", write_disposition="merge", primary_key="id")
    assert len(project.files("held")) == 1
    assert "is held" in caplog.text and "the feed appends" in caplog.text


def test_the_recipe(project, tmp_path, monkeypatch):
    monkeypatch.setenv("DLT_DATA_DIR", str(tmp_path / "dlt"))
    project.write("lakegate.yaml", *recipe("integrations.md", "Loading from dlt", "yaml"))
    monkeypatch.chdir(project.root)
    for _ in range(2):
        exec(*recipe("integrations.md", "Loading from dlt", "python"), {})
    assert project.rows("from refined.orders order by id") == [(1, 30), (2, 12)]


def test_the_surveys_example(project, tmp_path):
    ignored = shutil.ignore_patterns("lake")
    shutil.copytree(REPOSITORY / "examples/surveys", project.root, dirs_exist_ok=True, ignore=ignored)
    [steps] = recipe("../examples/surveys/README.md", "Street surveys, through dlt", "sh")
    done = shell(f"{steps}python load.py", project.root, DLT_DATA_DIR=str(tmp_path / "dlt"))
    assert done.returncode == 0, done.stderr
    [delivery] = project.lake.deliveries()
    assert sorted(delivery.quarantine_reasons.values()) == [2, 8]
    counts = project.rows("select agent_id, count(*) from refined.surveys group by 1 order by 1")
    assert counts == [("A1", 8), ("A2", 8), ("A4", 8)]
