"""A project's definitions, analysed and proved sound before anything is written."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from lakegate import checks
from lakegate.checks import learned
from lakegate.checks.audit import expose_this, scan_sql
from lakegate.engine import QueryError, syntax, typed_nulls
from lakegate.errors import DefinitionError, did_you_mean
from lakegate.gate import contract_schema
from lakegate.models.binder import Binder
from lakegate.models.duckdb_sql import explain
from lakegate.models.fold import history_columns
from lakegate.models.graph import Graph, build_graph
from lakegate.models.node import Node
from lakegate.project import Check, Feed, Project, feed_table
from lakegate.project.document import Document, Path
from lakegate.project.fields import Misplaced
from lakegate.units import CheckResult, Layout, Schema, digest


@dataclass(frozen=True)
class Definitions:
    project: Project
    graph: Graph
    layouts: Mapping[str, Layout]
    """By feed."""
    schemas: Mapping[str, Schema]
    """Each table's columns as far as they can be told without building it."""

    def tables_read_by(self, some: Sequence[Check]) -> list[str]:
        return sorted({self.graph.tables[name] for check in some for name in checks.reads(check)})

    def checks_beside(self, feed: str) -> tuple[Check, ...]:
        """A feed's checks that read other tables, and so run after staging."""
        return tuple(check for check in self.project.feeds[feed].named_checks if checks.reads(check))

    def check_behind(self, result: CheckResult) -> Check | None:
        """The declared check that gave a result."""
        node = self.graph.nodes.get(result.table)
        feeds = (feed for name, feed in self.project.feeds.items() if feed_table(name) == result.table)
        declared = node.checks if node else [check for feed in feeds for check in feed.named_checks]
        return next((check for check in declared if check.name == result.name), None)

    def is_against_published(self, result: CheckResult) -> bool:
        """Whether a result's baseline is the table as readers see it."""
        check, node = self.check_behind(result), self.graph.nodes.get(result.table)
        is_whole = node is not None and not node.model.options.partition_by
        return bool(check and check.drift and (check.against == "published" or is_whole))

    def seen_by_checks(self, model: str) -> set[str]:
        """The tables that can change what a model's checks see."""
        return self.graph.upstream([model, *self.tables_read_by(self.graph.nodes[model].checks)])


def analyse(project: Project, binder: Binder, published: Mapping[str, Schema]) -> Definitions:
    """Raises DefinitionError. `published` tells which undeclared columns the feeds have ever brought."""
    graph = build_graph(project)
    layouts = {name: _layout(project, name, binder) for name in project.feeds}
    schemas: dict[str, Schema] = {}
    for name, layout in layouts.items():
        own = layout.schema + history_columns(layout)
        gained = published.get(feed_table(name), ())
        taken = {column.lower() for column, _ in own} | {"_valid_from", "_valid_to"}
        schemas[feed_table(name)] = own + tuple(each for each in gained if each[0].lower() not in taken)
    for node in graph.nodes.values():
        schemas[node.name] = binder.schema(node, {name: schemas[name] for name in node.inputs}) or ()
        _require_partition_column(node, schemas[node.name])
    definitions = Definitions(project, graph, layouts, schemas)
    for name, feed in project.feeds.items():
        where = _Where(project.document, ("feeds", name))
        _require_sound(definitions, binder, feed.named_checks, feed_table(name), where)
    for node in graph.nodes.values():
        _require_sound(definitions, binder, node.checks, node.name, _Where(node.model.header, ()))
    return definitions


@dataclass(frozen=True)
class _Where:
    document: Document
    path: Path

    @contextmanager
    def blaming(self, *below: str | int) -> Iterator[Callable[[str], DefinitionError]]:
        def error(problem: str, *further: str | int) -> DefinitionError:
            return self.document.error((*self.path, *below, *further), problem)

        try:
            yield error
        except Misplaced as misplaced:
            raise error(str(misplaced), *misplaced.path) from None
        except syntax.BadSql as bad:
            raise error(str(bad)) from None
        except QueryError as failed:
            raise error(explain(failed)) from None


def _layout(project: Project, name: str, binder: Binder) -> Layout:
    feed, where = project.feeds[name], _Where(project.document, ("feeds", name))
    with binder.session({}) as session:
        with where.blaming():
            schema = contract_schema(session, feed)
            learned.check_skips(feed)
        if feed.as_of:
            with where.blaming("as_of"):
                syntax.expression(feed.as_of)
                syntax.require_pure(f"SELECT {feed.as_of}")
                session.schema(f"SELECT {as_of_sql(feed)} FROM (SELECT '' AS _file)")
    version = dict(schema).get(feed.version_by or "", "DATE")
    if feed.mode == "scd2" and feed.snapshot and not version.startswith(("DATE", "TIMESTAMP")):
        with where.blaming("version_by") as error:
            raise error("a snapshot dates deletions by delivery, so `version_by` must be a date or timestamp")
    turning_away = []
    for index, check in enumerate(feed.named_checks):
        with where.blaming("checks", index):
            _require_readable(check)
            if checks.on_fail(check, is_feed=True) == "quarantine":
                turning_away.append(check.non_default_settings("name", "expect", "per", "tolerance", "nulls"))
    rows_key = digest(feed.rows_fingerprint, turning_away)
    options = (feed.key, feed.version_by, feed.track, feed.snapshot, feed.partition_by, feed.sequence)
    return Layout(schema, feed.mode, rows_key, *options)


def as_of_sql(feed: Feed) -> str:
    return f"try(({syntax.bare(feed.as_of or '')})::TIMESTAMPTZ::TIMESTAMP)"


def _require_partition_column(node: Node, schema: Schema) -> None:
    column, names = node.model.options.partition_by, [name.lower() for name, _ in schema]
    if column and names and column.lower() not in names:
        problem = f"the result has no column `{column}`.{did_you_mean(column, names)}"
        raise node.model.header.error(("partition_by",), problem)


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


def _require_sound(
    definitions: Definitions, binder: Binder, some: Sequence[Check], table: str, where: _Where
) -> None:
    known, own = definitions.graph.tables, definitions.schemas[table]
    if table not in definitions.graph.nodes:
        own = tuple(column for column in own if column[0] not in ("_valid_from", "_valid_to"))
    for index, check in enumerate(some):
        with where.blaming("checks", index) as error:
            _require_readable(check)
            for name in checks.reads(check) - known.keys():
                raise error(f"there is no table {name}.{did_you_mean(name, known.values())}")
            read = {name: definitions.schemas[name] for name in definitions.tables_read_by([check])}
            if not own or not all(read.values()):
                continue  # Only a build can tell these columns; a mistake then shows as an errored check.
            with binder.session(read) as session:
                session.rows(f"CREATE VIEW {checks.BATCH} AS {typed_nulls(own)}")
                expose_this(session)
                session.schema(scan_sql([check])[0])
