"""Reading Spark SQL, which needs no cluster."""

from importlib.util import find_spec

import pytest
from team.servers import require

from lakegate.engine.syntax import BadSql
from lakegate.models import spark_sql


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
        "select rand() from refined.a",
        "select current_date from refined.a",
        "select unix_timestamp() from refined.a",
        "select * from refined.a tablesample (5 percent)",
        "select * from identifier('refined.a')",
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


def test_a_spark_model_needs_a_cluster_and_reads_only_the_lake(project):
    project.model("serving.big", "select * from parquet.`/data/orders`", engine="spark")
    assert "`engine: spark` needs `spark:`" in project.cli("run", code=2).err
    project.define({"spark": "local[1]"})
    assert "there is no table parquet./data/orders" in project.cli("run", code=2).err
