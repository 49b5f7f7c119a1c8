"""Rewriting compiled SQL so that it reads the lake's tables where it names dbt's relations."""

from collections.abc import Mapping
from dataclasses import dataclass

from lakegate.dbt.parsing import DATABASE
from lakegate.engine import ident, syntax, table_name
from lakegate.engine.types import storable_type
from lakegate.units import Schema

Relation = tuple[str, str, str]
"""A database, a schema and a name, in lower case."""


class Unsupported(Exception):
    """A node does something that cannot be honoured."""


@dataclass(frozen=True)
class Target:
    """What a relation is in the lake."""

    table: str | None
    schema: Schema = ()
    """As dbt would have it. Parquet stores some of these types as others."""
    problem: str = ""
    """Why it has no table, or no known columns."""

    @property
    def sql(self) -> str:
        if self.table is None:
            raise Unsupported(self.problem)
        casts = [
            f"{ident(name)}::{kind} AS {ident(name)}"
            for name, kind in self.schema
            if storable_type(kind) != kind
        ]
        table = table_name(self.table)
        return f"(SELECT * REPLACE ({', '.join(casts)}) FROM {table})" if casts else table


def in_the_lake(sql: str, targets: Mapping[Relation, Target]) -> str:
    """Each table keeps its relation's name as an alias, since columns may be qualified by it."""
    pieces, position = [], 0
    for parts, target, is_aliased in named_relations(sql, targets):
        name = sql[parts[-1].start : parts[-1].end]
        is_qualifier = sql[parts[-1].end :].lstrip().startswith(".")
        replacement = name if is_qualifier else target.sql if is_aliased else f"{target.sql} AS {name}"
        pieces += [sql[position : parts[0].start], replacement]
        position = parts[-1].end
    return "".join([*pieces, sql[position:]])


def named_relations(
    sql: str, targets: Mapping[Relation, Target]
) -> list[tuple[list[syntax.Token], Target, bool]]:
    """Return each relation in the SQL: the parts of its name, its target, and whether it needs no alias."""
    tree, data, tokens = syntax.parse(sql), sql.encode(), syntax.tokens(sql)
    aliases = {
        len(data[: node["query_location"]].decode()): bool(node["alias"])
        for node in syntax.walk(tree)
        if node.get("type") == "BASE_TABLE" and node["query_location"] < len(data)
    }
    named = []
    for index, first in enumerate(tokens):
        if index and tokens[index - 1].text == ".":
            continue
        parts, rest = [first], tokens[index + 1 : index + 5]
        while rest[1:] and rest[0].text == ".":
            parts, rest = [*parts, rest[1]], rest[2:]
        words = [part.text.removeprefix('"').removesuffix('"').replace('""', '"').lower() for part in parts]
        if len(words) == 2 and first.start in aliases:  # Elsewhere, two parts are a table and its column.
            words.insert(0, DATABASE)
        if len(words) == 3 and (target := targets.get((words[0], words[1], words[2]))):
            named.append((parts, target, aliases.get(first.start, True)))
    return named
