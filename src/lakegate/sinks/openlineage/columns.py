"""Which input columns each column of a table comes from."""

import logging
from collections.abc import Mapping

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.lineage import lineage

from lakegate.engine import syntax
from lakegate.models.kinds import kind_of
from lakegate.project import Feed, Model
from lakegate.units import Schema

Origins = dict[str, list[tuple[str, str]]]
"""For each column, the tables and columns behind it."""

logging.getLogger("sqlglot").addHandler(logging.NullHandler())


def model_origins(model: Model, schema: Schema, inputs: Mapping[str, Schema]) -> Origins:
    """Trace a model's columns. Those that SQLGlot cannot trace, and all of a Python model, are left out."""
    dialect = kind_of(model).sql_dialect
    if dialect is None:
        return {}
    known: dict[str, dict[str, dict[str, str]]] = {}
    spelled: dict[tuple[str, str], tuple[str, str]] = {}
    for table, columns in inputs.items():
        layer, name = table.split(".", 1)
        known.setdefault(layer, {})[name] = {
            exp.to_identifier(column, quoted=True).sql(): "TEXT" for column, _ in columns
        }
        spelled |= {(table.lower(), column.lower()): (table, column) for column, _ in columns}
    origins: Origins = {}
    for column, _ in schema:
        try:
            query = sqlglot.parse_one(syntax.bare(model.source), dialect=dialect)
            traced = lineage(exp.column(column, quoted=True), query, known, dialect=dialect)
        except (SqlglotError, ValueError, KeyError, AssertionError, RecursionError):
            continue
        leaves = {
            (
                f"{node.source.db}.{node.source.name}".lower(),
                exp.to_column(node.name, dialect=dialect).name.lower(),
            )
            for node in traced.walk()
            if isinstance(node.source, exp.Table)
        }
        if sources := sorted(spelled[leaf] for leaf in leaves if leaf in spelled):
            origins[column] = sources
    return origins


def feed_origins(feed: Feed, raw: str, schema: Schema) -> Origins:
    """Trace a feed's columns to its raw dataset, through the expressions of derived ones."""
    sent = [name for name, _ in schema if name not in (*feed.derive, "_valid_from", "_valid_to")]
    origins = {name: [(raw, name)] for name in sent}
    for name, sql in feed.derive.items():
        nodes = (node for node in syntax.walk(syntax.expression(sql)) if node.get("class") == "COLUMN_REF")
        named = {node["column_names"][0].lower() for node in nodes}
        origins[name] = sorted(
            {source for column in origins if column.lower() in named for source in origins[column]}
        )
    return {name: origins[name] for name, _ in schema if origins.get(name)}
