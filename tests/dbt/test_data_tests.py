"""dbt's tests hold the delivery, or the edit, that fails them."""

import pytest
from dbt_projects import SOURCES, write_dbt
from integration_parts import needs
from projects import Project

pytestmark = [pytest.mark.slow, needs("dbt")]

FILES = {
    "models/sources.yml": SOURCES.replace(
        "name: customers", "name: customers, columns: [{name: id, data_tests: [unique]}]"
    ),
    "models/people.sql": "select * from {{ source('partner', 'customers') }}",
    "models/sales.sql": "{{ config(meta={'lakegate': {'partition_by': 'day'}}) }} "
    "select * from {{ source('partner', 'orders') }}",
    "models/schema.yml": """
models:
  - name: sales
    columns:
      - {name: id, data_tests: [{unique: {config: {limit: 1}}}]}
      - name: customer
        data_tests: [{relationships: {name: known_customer, arguments: {to: "ref('people')", field: id}}}]
      - name: net
        data_tests: [{not_null: {config: {warn_if: ">0", error_if: ">2", where: "id < 100"}}}]
""",
    "tests/has_people.sql": "{{ config(fail_calc='sum(n)', error_if='= 0', warn_if='= 0') }} "
    "select count(*) as n from {{ ref('people') }} where id < 50",
    "tests/small.sql": "{{ config(severity='warn') }} select * from {{ ref('sales') }} where net > 1000",
}
FEEDS = {
    "orders": {
        "columns": {"id": "int", "day": "date", "customer": "int", "net": "int"},
        "partition_by": "day",
    },
    "customers": {"columns": {"id": "int"}},
}


def order(project, name, *rows):
    return project.send("orders", name, "id,day,customer,net\n" + "".join(f"{row}\n" for row in rows))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """One folder for all the tests, so that dbt starts once."""
    return tmp_path_factory.mktemp("dbt")


@pytest.fixture
def shop(home, tmp_path, monkeypatch):
    monkeypatch.setenv("LAKEGATE_CACHE_DIR", str(home / "cache"))
    project = Project(home / "project")
    write_dbt(project, FILES)
    project.define({"dbt": {"project": "analytics"}}, **FEEDS)
    assert not project.lake.run().needs_decision
    project.drop("customers", "a.csv", "id\n1\n2\n")
    assert len(order(project, "1.csv", "1,2026-03-01,1,5").published) == 2
    yield project
    for name in ("lake", "inbox"):
        (project.root / name).rename(tmp_path / name)


def test_a_test_sees_the_whole_table_and_only_the_culprit_is_held(shop):
    shop.drop("orders", "2.csv", "id,day,customer,net\n1,2026-03-02,1,5\n")
    shop.drop("customers", "b.csv", "id\n2\n3\n")
    order(shop, "3.csv", "3,2026-03-03,2,5")
    assert shop.files("held") == ["2.csv", "b.csv"]
    assert shop.rows("select id from serving.sales") == [(1,), (3,)]
    assert "unique_sales_id: the dbt test finds 1 row" in shop.cli("status", code=3).out
    with shop.lake.failing_rows("orders/2.csv", "unique_sales_id") as rows:
        assert rows.fetchall() == [(1, 2)]


def test_a_hold_is_lifted_by_the_delivery_that_it_lacked(shop):
    assert order(shop, "2.csv", "2,2026-03-02,7,5").held
    assert len(shop.send("customers", "b.csv", "id\n7\n").published) == 2


def test_severity_and_thresholds(shop):
    shop.drop(
        "orders", "2.csv", "id,day,customer,net\n2,2026-03-02,1,\n3,2026-03-02,1,2000\n100,2026-03-02,1,\n"
    )
    said = shop.cli("run").text
    assert "small" in said
    assert "count(*) is 1, and it fails if that is >0" in said
    [held] = order(shop, "3.csv", "4,2026-02-01,1,", "5,2026-02-01,1,").held
    assert "count(*) is 3, and it fails if that is >2" in held.reason


def test_an_approval_covers_that_failure_and_no_more(shop):
    order(shop, "2.csv", "2,2026-03-02,7,5")
    assert shop.lake.approve("orders/2.csv", "a walk-in").published
    assert order(shop, "3.csv", "3,2026-03-03,1,5").published
    assert order(shop, "4.csv", "4,2026-03-04,8,5").held


def test_an_approved_group_that_grows_is_held_and_stalls_nothing(shop):
    order(shop, "2.csv", "1,2026-03-02,1,5")
    shop.lake.approve("orders/2.csv", "two of those are right")
    assert order(shop, "3.csv", "1,2026-03-03,1,5").held
    assert order(shop, "4.csv", "9,2026-03-04,1,5", "9,2026-03-04,2,5").held
    assert order(shop, "5.csv", "5,2026-03-05,1,5").published
    assert shop.files("held") == ["3.csv", "4.csv"]


def test_a_recall_takes_effect_though_a_test_then_fails_and_the_resend_mends_it(shop):
    shop.send("customers", "b.csv", "id\n7\n")
    order(shop, "2.csv", "2,2026-03-02,7,5")
    assert shop.lake.recall("customers/b.csv", "wrong").needs_decision
    assert shop.rows("from serving.people") == [(1,), (2,)]
    assert "known_customer" in shop.cli("status", code=3).out
    shop.send("customers", "c.csv", "id\n7\n8\n")
    shop.cli("status")


def test_an_edit_that_fails_another_models_test_is_refused(shop):
    shop.write("analytics/models/people.sql", FILES["models/people.sql"] + " where id > 1")
    assert shop.lake.run().needs_decision
    assert shop.rows("from serving.people") == [(1,), (2,)]
    assert "known_customer" in shop.cli("status", code=3).out
