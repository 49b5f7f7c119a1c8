"""What a model written in Spark SQL says. It is only read here: Spark runs the user's own text."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from lakegate.engine.syntax import BadSql, line_at
from lakegate.errors import missing_extra

if TYPE_CHECKING:
    from sqlglot import exp

_WORD = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?\*/)|[rR]'[^']*'|[rR]"[^"]*"|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|\w+|\S""",
    re.DOTALL,
)


def words(sql: str) -> list[str]:
    """Return the SQL without its comments and layout, by rules that no library upgrade changes."""
    return [match[0] for match in find_words(sql)]


def find_words(sql: str) -> list[re.Match[str]]:
    """Return each word, quoted text and sign of the SQL, with its place."""
    return [match for match in _WORD.finditer(sql) if not match["comment"] and match[0] != ";"]


def tables(sql: str) -> dict[str, int]:
    """Return each `layer.table` that the SQL reads, in lower case, with its line. Raises BadSql."""
    return {_name(table): line_at(sql, table.this.meta["start"]) for table in reversed(_mentions(sql))}


def reading(sql: str, views: Mapping[str, str]) -> str:
    """Return the SQL with each table's name swapped for a view's, since a temporary view has no layer."""
    from sqlglot import exp

    edits = []
    for table in _mentions(sql):
        start, name_start, end = (
            table.args["db"].meta["start"],
            table.this.meta["start"],
            table.this.meta["end"] + 1,
        )
        edits.append(
            (start, end, views[_name(table)] + ("" if table.alias else f" AS {sql[name_start:end]}"))
        )
    for column in _parse(sql).find_all(exp.Column):
        if f"{column.db}.{column.table}".lower() in views:
            edits.append((column.args["db"].meta["start"], column.args["table"].meta["start"], ""))
    for start, end, text in sorted(edits, reverse=True):
        sql = sql[:start] + text + sql[end:]
    return sql


def backquoted(name: str) -> str:
    return f"`{name.replace('`', '``')}`"


def _name(table: "exp.Table") -> str:
    return ".".join(filter(None, [table.catalog, table.db, table.name])).lower()


def _mentions(sql: str) -> list["exp.Table"]:
    tree = _parse(sql)
    from sqlglot import exp

    named = [table for table in tree.find_all(exp.Table) if isinstance(table.this, exp.Identifier)]
    local = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    for table in named:
        if not table.db and table.name.lower() not in local:
            problem = f"there is no table {table.name}. Name a table as layer.table, such as refined.orders"
            raise BadSql(problem, line_at(sql, table.this.meta["start"]))
    return sorted((table for table in named if table.db), key=lambda table: table.this.meta["start"])


@lru_cache(maxsize=128)
def _parse(sql: str) -> "exp.Query":
    try:
        import sqlglot
    except ImportError:
        raise missing_extra("spark", "A model with `engine: spark`") from None
    from sqlglot import errors, exp

    try:
        statements = [
            statement
            for statement in sqlglot.parse(sql, "spark")
            if statement and not isinstance(statement, exp.Semicolon)
        ]
    except errors.ParseError as error:
        where = error.errors[0] if error.errors else {}
        raise BadSql(
            f"this is not Spark SQL, near `{where.get('highlight', '')}`", where.get("line") or 1
        ) from None
    except errors.TokenError:
        raise BadSql("a quote or a comment is never closed") from None
    if len(statements) != 1 or not isinstance(statements[0], exp.Query):
        raise BadSql("there must be exactly one SELECT")
    return statements[0]
