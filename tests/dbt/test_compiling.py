"""What dbt's projects compile to, and when they are compiled."""

import csv
import datetime
import shutil
import subprocess

import pytest
from dbt_projects import SHOP, SOURCES, write_dbt
from integration_parts import needs, recipe, shell
from projects import SHARED_DATA, Project, needs_shared_data

import lakegate

pytestmark = [pytest.mark.slow, needs("dbt")]

ORDERS = {"columns": {"id": "int", "day": "date", "net": "int"}}


@needs_shared_data
def test_a_shop_is_drafted_and_runs_with_no_edit(tmp_path):
    project, shop = Project(tmp_path), SHARED_DATA / "jaffle-shop"
    write_dbt(project, SHOP)
    for folder in ("analytics/seeds", "lake/inbox"):
        shutil.copytree(shop / "seeds", tmp_path / folder)
    (tmp_path / "lake/inbox/raw_customers.csv").unlink()  # So that one stays a seed.
    before = sorted((tmp_path / "analytics").rglob("*"))
    finished = shell(*recipe("dbt.md", "dbt models behind the gate", "sh"), tmp_path / "lake")
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert sorted((tmp_path / "analytics").rglob("*")) == before
    lake = lakegate.open(tmp_path / "lake")
    for name in ("customers", "orders"):
        header, *expected = csv.reader((shop / f"expected/{name}.csv").read_text().splitlines())
        cells = (f"coalesce(regexp_replace({column}::text, '\\.0$', ''), '')" for column in header)
        with lake.sql(f"select {', '.join(cells)} from serving.{name}") as rows:
            assert sorted(rows.fetchall()) == sorted(map(tuple, expected))
    assert {"refined.raw_orders", "serving.raw_customers"} < set(lake.tables())
    assert lake.show("serving.customers").description == "One row for each customer."
    assert lake.show("serving.orders").column_descriptions == {
        "status": "Where the order is, in ${currency}."
    }
    assert lake.verify(rebuild=True).ok


FEATURES = {
    "dbt_project.yml": """
name: shop
profile: shop
on-run-end: "{% if not var('lakegate', false) %} grant select on x to y {% endif %}"
seeds: {shop: {rates: {+column_types: {code: varchar}}}}
""",
    "packages.yml": "packages: [{local: ../kit}]",
    "dbt_packages/kit/dbt_project.yml": "name: kit",
    "dbt_packages/kit/macros/all_but.sql": """
{% macro all_but(relation, name) %}
  {% for column in adapter.get_columns_in_relation(relation) if column.name != name %}
    {{ column.quoted }},
  {% endfor %}
{% endmacro %}""",
    "seeds/rates.csv": 'code,rate,since,note\n007,1.5,2026-01-02,"it\'s \\ ""ø"""\n008,2,2026-01-03,\n',
    "models/sources.yml": """
sources:
  - name: partner
    database: elsewhere
    meta: {external_location: "s3://nowhere/{name}.parquet"}
    tables:
      - name: sales
        identifier: orders
        description: As the partner sends them.
        columns: [{name: net, description: In cents.}]
""",
    "models/lines.sql": "{{ config(materialized='ephemeral') }} from {{ source('partner', 'sales') }}",
    "models/daily.sql": """
{{ config(materialized='incremental', alias='other', tags='partner',
    meta={'lakegate': {'partition_by': 'day'}}) }}
select day, sum(net) * {{ var('factor') + 1 }} as net, '{{ env_var("SHOP_NAME", "none") }}' as shop
from {{ ref('lines') }} {% if is_incremental() %} where false {% endif %} group by day
{% if target.name != 'prod' or var('is_sample') %} limit 0 {% endif %}
""",
    "models/wide.sql": """
{{ config(tags='partner', contract={'enforced': true}) }}
{% set rates = run_query('select code from ' ~ ref('rates') ~ ' order by 1') %}
{% set codes = rates.columns[0] if execute else [] %}
select {{ kit.all_but(ref('daily'), 'shop') }} '{{ codes | join("+") }}' as codes,
    {{ load_relation(ref('daily')) is not none }} as is_there
from {{ ref('daily') }}
""",
    "models/wide.yml": """
models:
  - name: wide
    constraints: [{type: check, expression: net > 0}]
    columns:
      - {name: codes, data_type: text}
      - {name: day, data_type: date, constraints: [{type: primary_key}]}
      - {name: net, data_type: int}
      - {name: is_there, data_type: boolean}
""",
    "models/sums.sql": "{{ config(alias='totals') }} select sum(net) as n, max('b'::enum('b', 'a')) as e "
    "from {{ source('partner', 'sales') }} where orders.id < 3",
    "models/halves.sql": """
{{ config(tags='partner') }}
{% set looked_up = adapter.get_relation('elsewhere', 'partner', 'orders') %}
select totals.n // 4,
    enum_code({{ ref('sums') }}.e), (select min(id) from {{ looked_up }}) from {{ ref('sums') }}
""",
    "models/unselected.sql": "select now()",
}


def test_macros_packages_seeds_and_contracts_and_what_makes_dbt_start(project, monkeypatch):
    starts, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda *given, **named: starts.append(1) or run(*given, **named))
    monkeypatch.setenv("DBT_TARGET", "dev")
    write_dbt(project, FEATURES, ".")
    dbt = {"project": ".", "select": "tag:partner", "vars": {"factor": 1, "is_sample": False}}
    project.define({"dbt": dbt}, orders=ORDERS | {"partition_by": "day"})
    project.send("orders", "1.csv", "id,day,net\n1,2026-03-01,5\n2,2026-03-01,1\n")
    assert project.rows("from serving.wide") == [("007+008", datetime.date(2026, 3, 1), 12, True)]
    assert project.rows("from serving.rates") == [
        ("007", 1.5, datetime.date(2026, 1, 2), 'it\'s \\ "ø"'),
        ("008", 2.0, datetime.date(2026, 1, 3), None),
    ]
    assert project.rows("from serving.halves") == [(1, 0, 1)]
    orders = project.lake.show("refined.orders")
    assert (orders.description, orders.column_descriptions) == (
        "As the partner sends them.",
        {"net": "In cents."},
    )

    first = project.lake.show("serving.daily@2026-03-01")
    project.send("orders", "2.csv", "id,day,net\n3,2026-03-02,7\n")
    assert project.lake.show("serving.daily@2026-03-01").units == first.units
    assert "check_wide" in project.send("orders", "3.csv", "id,day,net\n4,2026-03-03,-1\n").held[0].reason
    project.write("models/wide.yml", FEATURES["models/wide.yml"])
    project.cli("status", code=3)
    assert len(starts) == 1

    monkeypatch.setenv("SHOP_NAME", "north")
    project.lake.run()
    assert project.rows("select distinct shop from serving.daily") == [("north",)]
    project.write("dbt_packages/kit/macros/all_but.sql", "{% macro all_but( %}")
    assert project.cli("run", code=2).err.startswith("error: d")
    assert len(starts) == 3
    assert project.one("select count(*) from serving.daily") == 2


ORDERS_TABLE = "{{ source('partner', 'orders') }}"
ASKING = "{% if execute %}{% do run_query(QUERY) %}{% endif %} select 1 from " + ORDERS_TABLE
UNSUPPORTED = {
    "models/clock.sql": ("select {{ dbt.current_timestamp() }} as at", "can differ from run to run"),
    "models/started.sql": ("select '{{ run_started_at.date() }}'", "`run_started_at` differs"),
    "models/today.sql": ("select '{{ modules.datetime.date.today() }}'", "`date.today()` differs"),
    "models/hooked.sql": ("{{ config(post_hook='delete from x') }} select 1", "var('lakegate', false)"),
    "models/headed.sql": ("{{ config(sql_header='set threads = 1;') }} select 1", "sql_header"),
    "models/file.sql": ("{{ config(materialized='external') }} select 1", "`materialized: external`"),
    "models/script.py": ("def model(dbt, session):\n    return session.sql('select 1')", "Python"),
    "models/outside.sql": ("select * from {{ source('partner', 'customers') }}", None),
    "models/pivoted.sql": (
        ASKING.replace("QUERY", "'select id from ' ~ source('partner', 'orders') ~ ' where net = 1'"),
        "a macro reads the rows of refined.orders",
    ),
    "models/counted.sql": (
        ASKING.replace("QUERY", "'select count(*) from ' ~ source('partner', 'orders')"),
        "`exclude: counted+`",
    ),
    "models/asking.sql": (
        ASKING.replace("QUERY", "'select current_date'"),
        "a macro runs `select current_date`",
    ),
    "models/writing.sql": (ASKING.replace("QUERY", "'create table t (a int)'"), "only a SELECT"),
    "models/collated.sql": ("select 'a' collate nocase as n", "collation"),
    "models/broken.sql": ("select {{ no_such_macro() }}", "no_such_macro"),
    "tests/fresh.sql": (f"from {ORDERS_TABLE} where day > current_date", "`exclude: fresh`"),
    "snapshots/history.sql": (
        "{% snapshot history %}{{ config(unique_key='id', strategy='check', check_cols='all') }}"
        f"select * from {ORDERS_TABLE} {{% endsnapshot %}}",
        "mode: scd2",
    ),
    "dbt_project.yml": (
        "name: shop\nprofile: shop\non-run-start: create schema x",
        "`on-run-start` has a hook",
    ),
    "models/sources.yml": (SOURCES, "Add a feed named `customers`"),
}


def test_all_that_cannot_be_honoured_is_named_at_once_with_a_way_out(project):
    write_dbt(project, {name: text for name, (text, _) in UNSUPPORTED.items()})
    project.define({"dbt": {"project": "analytics"}}, orders=ORDERS)
    project.drop("orders", "1.csv", "id,day,net\n1,2026-03-01,5\n")
    with pytest.raises(lakegate.DefinitionError) as raised:
        project.lake.run()
    said = dict(line.removeprefix("analytics/").split(":1: ") for line in str(raised.value).splitlines())
    wanted = {name: words for name, (_, words) in UNSUPPORTED.items() if words}
    assert {
        name: words if words in said.get(name, "") else said.get(name) for name, words in wanted.items()
    } == wanted
    assert said.keys() == wanted.keys()
    assert project.lake.deliveries() == ()


def test_a_mistake_in_sql_names_the_file_and_the_compiled_line(project):
    model = "{# a note #}\n\nselect id,\n  {{ 'nett' }}\nfrom " + ORDERS_TABLE
    write_dbt(
        project, {"models/sources.yml": SOURCES, "models/sums.sql": model, "models/clock.sql": "select now()"}
    )
    project.define({"dbt": {"project": "analytics", "exclude": "clock+"}}, orders=ORDERS)
    said = project.cli("run", code=2).err
    assert "analytics/models/sums.sql:1:" in said
    assert "(as compiled: `nett`)" in said
    project.define({"dbt": {"project": "analytics", "exclude": "clok"}}, orders=ORDERS)
    assert "lakegate.yaml:4: `clok` matches nothing in the dbt project. Did" in project.cli("run", code=2).err
    project.define({"dbt": {"project": "nowhere"}})
    assert "lakegate.yaml:3: there is no dbt_project.yml" in project.cli("run", code=2).err


def test_init_drafts_a_feed_for_each_source_that_is_read(project):
    columns = "[{name: id, data_type: integer}, {name: net, data_type: 'numeric(9, 2)'}, {name: note}]"
    sources = SOURCES.replace("name: orders", f"name: orders, columns: {columns}")
    write_dbt(project, {"models/sources.yml": sources, "models/all.sql": f"from {ORDERS_TABLE}"})
    (project.root / "lakegate.yaml").unlink()
    assert (
        "orders: its files are expected in inbox/orders/. dbt gives no type for note"
        in shell("lakegate init analytics", project.root).stderr
    )
    assert (project.root / "lakegate.yaml").read_text().splitlines()[1:] == [
        "feeds:",
        "  orders:",
        "    files: inbox/orders/*",
        "    columns:",
        "      id: int",
        "      net: decimal(9,2)",
        "      note: text  # Check this type.",
        "",
        "dbt:",
        "  project: analytics",
    ]
