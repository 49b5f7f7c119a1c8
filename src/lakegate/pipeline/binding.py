"""Analysing a project's definitions, and proving them sound before anything is written."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from lakegate import checks
from lakegate.catalog import LakeState
from lakegate.checks import learned
from lakegate.checks.audit import expose_this, scan_sql
from lakegate.checks.masks import Masks
from lakegate.engine import QueryError, Session, syntax, typed_nulls
from lakegate.errors import DefinitionError, did_you_mean
from lakegate.gate import contract_schema
from lakegate.gate.contract import declared_schema, derived_schema
from lakegate.gate.masked_contract import check_references
from lakegate.models.binder import Binder
from lakegate.models.duckdb_sql import explain
from lakegate.models.fold import history_columns
from lakegate.models.graph import build_graph
from lakegate.models.node import Node
from lakegate.pipeline.definitions import Definitions, as_of_sql, match_sql, rows_key
from lakegate.project import Check, DataTest, Project, feed_table
from lakegate.project.document import Document, Path
from lakegate.project.fields import Misplaced
from lakegate.units import Layout, Schema, digest

log = logging.getLogger("lakegate")

_HISTORY_COLUMNS = ("_valid_from", "_valid_to")
_ANY_COLUMN = (("unread", "VARCHAR"),)


def bind(project: Project, state: LakeState) -> Definitions:
    """Analyse the project against empty tables. Raises DefinitionError."""
    graph, binder, columns_ever = build_graph(project), Binder(state.storage), state.columns_ever()
    layouts = {name: layout_of_contract(project, name, binder) for name in project.feeds}
    for name, feed in project.feeds.items():
        with _Where(project.document, ("feeds", name)).blaming():
            check_references(feed, project.feeds)
    for name, file_set in project.settings.sets.items():
        with binder.session({}) as session, _Where(project.document, ("sets", name)).blaming("match"):
            _require_over_names(session, file_set.match, match_sql(file_set), has_senders=False)
    schemas: dict[str, Schema] = {}
    for name, layout in layouts.items():
        declared = layout.schema + history_columns(layout)
        taken = {*(column.lower() for column, _ in declared), *_HISTORY_COLUMNS}
        added = (
            column for column in columns_ever.get(feed_table(name), ()) if column[0].lower() not in taken
        )
        schemas[feed_table(name)] = (*declared, *added)
    for node in graph.nodes.values():
        schemas[node.name] = binder.schema(node, {name: schemas[name] for name in node.inputs}) or ()
        _require_named_columns(node, schemas[node.name])
    fingerprints = {name: _fingerprints(state, node) for name, node in graph.nodes.items()}
    nodes = {name: replace(node, fingerprint=fingerprints[name][1]) for name, node in graph.nodes.items()}
    definitions = Definitions(project, replace(graph, nodes=nodes), binder, layouts, schemas, fingerprints)
    for name in project.feeds:
        _require_sound(definitions, feed_table(name), _Where(project.document, ("feeds", name)))
    for node in graph.nodes.values():
        _require_sound(definitions, node.name, _Where(node.model.header, ()))
        _require_sound_tests(definitions, node.model.tests)
    return definitions


def _fingerprints(state: LakeState, node: Node) -> tuple[str, str]:
    """A model that format 1 fingerprinted otherwise keeps its recipes until it is next edited.

    Format 1 kept no source, so until the first run only an edit that it would have seen counts.
    """
    stored, source = state.table_state(node.name), node.fingerprint
    if not stored.fingerprints:
        return source, node.format_1_fingerprint if stored.checks_key else source
    if stored.fingerprints[0] == source:
        return stored.fingerprints
    if stored.fingerprints[0] == node.fingerprint_before_renames:  # So a withdrawal stands.
        return source, stored.fingerprints[1]
    return source, digest(source) if stored.fingerprints[1] == source else source


@dataclass(frozen=True)
class _Where:
    document: Document
    path: Path

    @contextmanager
    def blaming(self, *below: str | int, subject: str = "") -> Iterator[Callable[[str], DefinitionError]]:
        def error(problem: str, *further: str | int) -> DefinitionError:
            return self.document.error((*self.path, *below, *further), subject + problem)

        try:
            yield error
        except Misplaced as misplaced:
            raise error(str(misplaced), *misplaced.path) from None
        except syntax.BadSql as bad:
            raise error(str(bad)) from None
        except QueryError as failed:
            raise error(explain(failed)) from None


def layout_of_contract(project: Project, name: str, binder: Binder) -> Layout:
    feed, where = project.feeds[name], _Where(project.document, ("feeds", name))
    with binder.session({}) as session:
        with where.blaming():
            schema = contract_schema(session, feed)
            schema = Masks.of(feed).stored(schema)
            learned.check_skips(feed)
        dialects = {feed.for_sender(sender).rows_fingerprint: sender for sender in reversed(feed.senders)}
        for sender in dialects.values():
            with where.blaming("senders", sender):
                contract_schema(session, feed.for_sender(sender))
        if feed.as_of:
            with where.blaming("as_of"):
                _require_over_names(session, feed.as_of, as_of_sql(feed), feed.has_senders)
    version = dict(schema).get(feed.version_by or "", "DATE")
    if feed.mode == "scd2" and feed.snapshot and not version.startswith(("DATE", "TIMESTAMP")):
        with where.blaming("version_by") as error:
            raise error("a snapshot dates deletions by delivery, so `version_by` must be a date or timestamp")
    for index, check in enumerate(feed.named_checks):
        with where.blaming("checks", index):
            _require_readable(check)
    options = (feed.key, feed.version_by, feed.track, feed.snapshot, feed.partition_by, feed.sequence)
    copies = [column for column, sql in feed.derive.items() if feed.has_senders and sql.strip() == "_sender"]
    active = tuple(sorted(name for name, sender in feed.senders.items() if sender.active))
    return Layout(
        schema,
        feed.mode,
        rows_key(feed),
        *options,
        has_senders=feed.has_senders,
        sender_column=min(copies, key=lambda column: column not in feed.key, default=None),
        awaited=active if feed.wait_for == "all" else None,
        delete_when=feed.delete_when,
    )


def _require_over_names(session: Session, written: str, sql: str, has_senders: bool) -> None:
    """Prove an expression that sees only a file's name and sender."""
    syntax.expression(written)
    syntax.require_pure(f"SELECT {written}")
    session.schema(f"SELECT {sql} FROM (SELECT '' AS _file{', _file AS _sender' * has_senders})")


def _require_named_columns(node: Node, schema: Schema) -> None:
    options, names = node.model.options, [name.lower() for name, _ in schema]
    named: dict[Path, str | None] = {("partition_by",): options.partition_by}
    named |= {("columns", column): column for column in options.columns}
    for path, column in named.items():
        if column and names and column.lower() not in names:
            problem = f"the result has no column `{column}`.{did_you_mean(column, names)}"
            raise node.model.header.error(path, problem)


def _require_readable(check: Check) -> None:
    if sql := checks.rules.statement(check):
        syntax.require_pure(sql)
    if written := check.expect or check.drift:
        node = syntax.expression(written)
        if check.drift and not syntax.is_aggregate(node):
            raise Misplaced(("drift",), "`drift` needs an aggregate, such as count(*) or sum(amount)")
    if checks.reads(check) and check.drift:
        raise Misplaced(("drift",), "`drift` measures the batch alone and cannot read another table")
    if checks.reads(check) and check.on_fail == "quarantine":
        raise Misplaced(("on_fail",), "a check that reads another table cannot quarantine; use hold or warn")
    if unlisted := [name for name in check.complete if not check.wanted.get(name)]:
        raise Misplaced(
            ("complete",), f"`complete` needs the `values` of `{unlisted[0]}`; list them in the check"
        )


def _require_sound(definitions: Definitions, table: str, where: _Where) -> None:
    columns = definitions.schemas[table]
    if not definitions.is_model(table):
        columns = tuple(column for column in columns if column[0] not in _HISTORY_COLUMNS)
    unmasked = _unmasked(definitions, table, columns)
    for index, check in enumerate(definitions.checks_of(table)):
        if option := check.cannot_fail:
            log.warning("The check `%s` of %s cannot fail; correct its `%s`.", check.name, table, option)
        with where.blaming("checks", index):
            _require_runnable(
                definitions, [check], columns if check.drift or checks.reads(check) else unmasked
            )


def _unmasked(definitions: Definitions, table: str, columns: Schema) -> Schema:
    """Return a table's columns in the types that the row gate sees."""
    feed = definitions.project.feeds.get(definitions.project.feed_of(table) or "")
    if not (feed and feed.masked):
        return columns
    with definitions.binder.session({}) as session:
        types = dict(declared_schema(feed) + derived_schema(session, feed))
    return tuple((name, types.get(name, kind)) for name, kind in columns)


def _require_sound_tests(definitions: Definitions, tests: Sequence[DataTest]) -> None:
    """They are proved together, since a project has many; and one by one only to find which is at fault."""
    try:
        _require_runnable(definitions, tests, _ANY_COLUMN)
    except (Misplaced, syntax.BadSql, QueryError):
        for test in tests:
            with _Where(Document(test.file, ""), ()).blaming(subject=f"the test {test.name}: "):
                _require_runnable(definitions, [test], _ANY_COLUMN)


def _require_runnable(definitions: Definitions, declared: Sequence[Check], columns: Schema) -> None:
    known = definitions.graph.tables
    for check in declared:
        _require_readable(check)
        for name in checks.reads(check) - known.keys():
            raise Misplaced((), f"there is no table {name}.{did_you_mean(name, known.values())}")
    read = {name: definitions.schemas[name] for name in definitions.tables_read_by(declared)}
    # If only a build can tell the columns, a mistake shows as an errored check.
    if declared and columns and all(read.values()):
        with definitions.binder.session(read) as session:
            session.rows(f"CREATE VIEW {checks.BATCH} AS {typed_nulls(columns)}")
            expose_this(session)
            session.schema(scan_sql(declared)[0])
