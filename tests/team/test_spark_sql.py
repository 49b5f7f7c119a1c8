"""Reading Spark SQL, which needs no cluster."""

from importlib.util import find_spec

import pytest
from team.servers import require

from lakegate.engine.syntax import BadSql
from lakegate.models import spark_purity, spark_sql


@pytest.fixture(autouse=True)
def _parser():
    require(find_spec("sqlglot"), "sqlglot")


def test_only_real_mentions_of_a_table_are_inputs():
    sql = """-- from refined.comment
        with a as (select 'it\\'s from refined.text' as t,
            extract(year from refined.day) from `refined`.`A` refined)
        select * from a, serving.b lateral view explode(b.items) as item"""
    assert spark_sql.tables(sql) == {"refined.a": 3, "serving.b": 4}


def test_tables_become_views_that_keep_their_names():
    sql = "select 'é refined.a', refined.a.x, a.y from refined.a join refined.a b using (x)"
    assert (
        spark_sql.reading(sql, {"refined.a": "v"})
        == "select 'é refined.a', a.x, a.y from v AS a join v b using (x)"
    )


def test_a_fingerprint_skips_comments_but_not_text_that_looks_like_them():
    assert spark_sql.words("select 1 /* a */ -- b\n;") == spark_sql.words("select  1")
    assert spark_sql.words(r"select 'it\'s -- a'") != spark_sql.words(r"select 'it\'s -- b'")


@pytest.mark.parametrize(
    "sql",
    [
        "select * from orders",
        "drop table refined.a",
        "select 1; select 2",
        "select 'open",
        "select (",
        "",
    ],
)
def test_sql_whose_lineage_would_be_incomplete_is_refused(sql):
    with pytest.raises(BadSql):
        spark_sql.tables(sql)


@pytest.mark.parametrize(
    "value",
    [
        "rand()",
        "current_date",
        "unix_timestamp()",
        "(select 1 from refined.a tablesample (5 percent))",
        "(select 1 from identifier('refined.a'))",
        "user()",
        "input_file_block_start()",
        "date'today'",
        'TIMESTAMP "Now"',
        "cast('now' as timestamp)",
        "try_cast(' tomorrow UTC' as date)",
        "'yesterday'::timestamp_ntz",
        "try_to_timestamp('now')",
        "aes_encrypt(concat(a, b, c, d, e), key)",
    ],
)
def test_sql_that_can_differ_between_runs_is_refused(value):
    with pytest.raises(BadSql, match="from run to run") as refused:
        spark_purity.require_pure(f"select 1,\n{value} from refined.a")
    assert refused.value.line == 2


@pytest.mark.parametrize(
    "value",
    [
        "user",
        "'today' as date",
        "cast('now' as string)",
        "date'epoch'",
        "due = 'today'",
        "aes_encrypt(a, key, 'ECB')",
        "aes_encrypt(a, key, 'GCM', 'DEFAULT', vector)",
    ],
)
def test_sql_that_only_looks_like_it_is_accepted(value):
    spark_purity.require_pure(f"select {value} from refined.a")


def test_a_spark_model_needs_a_cluster_and_reads_only_the_lake(project):
    project.model("serving.big", "select * from parquet.`/data/orders`", engine="spark")
    assert "`engine: spark` needs `spark:`" in project.cli("run", code=2).err
    project.define({"spark": "local[1]"})
    assert "there is no table parquet./data/orders" in project.cli("run", code=2).err
