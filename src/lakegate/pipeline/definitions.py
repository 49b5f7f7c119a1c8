"""A project's definitions, as binding has analysed them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from lakegate import checks
from lakegate.checks.masks import Masks
from lakegate.engine import syntax
from lakegate.models.binder import Binder
from lakegate.models.graph import Graph
from lakegate.project import Check, DataTest, Feed, Project
from lakegate.project.sets import FileSet
from lakegate.units import CheckResult, Layout, Schema, Shape, digest

SET_MEMBERS_CHECK = "set_members"


@dataclass(frozen=True)
class Definitions:
    project: Project
    graph: Graph
    binder: Binder
    layouts: Mapping[str, Layout]
    """By feed."""
    schemas: Mapping[str, Schema]
    """Each table's columns as far as they can be told without building it."""
    fingerprints: Mapping[str, tuple[str, str]]
    """By model: that of its source, and the one in its recipes."""

    def rows_key(self, feed: str, sender: str) -> str:
        """Return the fingerprint of all that decides the accepted rows of a sender's batches."""
        contract = self.project.feeds[feed]
        return rows_key(contract.for_sender(sender)) if contract.senders else self.layouts[feed].rows_key

    def is_model(self, table: str) -> bool:
        return table in self.graph.nodes

    def shape(self, table: str, schema: Schema | None = None) -> Shape:
        """Return a table's shape with these columns, or with those that are known without building it."""
        schema = self.schemas[table] if schema is None else schema
        if not self.is_model(table):
            layout = self.layouts[self.project.feed_of(table) or ""]
            return Shape(schema, layout.partition_by, layout.key if layout.is_folded else ())
        wanted = self.graph.nodes[table].model.options.partition_by
        return Shape(
            schema, next((name for name, _ in schema if wanted and name.lower() == wanted.lower()), wanted)
        )

    def tables_read_by(self, declared: Sequence[Check]) -> list[str]:
        return sorted({self.graph.tables[name] for check in declared for name in checks.reads(check)})

    def checks_of(self, table: str) -> tuple[Check, ...]:
        if feed := self.project.feed_of(table):
            return self.project.feeds[feed].named_checks
        return self.graph.nodes[table].checks if self.is_model(table) else ()

    def tests_of(self, table: str) -> tuple[DataTest, ...]:
        return self.graph.nodes[table].model.tests if self.is_model(table) else ()

    def tested_with(self, models: Iterable[str]) -> set[str]:
        """Return these models, and the tables that their dbt tests and `references` checks read."""
        names = set(models)
        tests = [test for model in names for test in self.tests_of(model)]
        references = [
            check
            for model in filter(self.is_model, names)
            for check in self.checks_of(model)
            if check.references
        ]
        return names.union(self.tables_read_by([*tests, *references]))

    def own_checks(self, table: str) -> tuple[Check, ...]:
        """Return the checks that need nothing but the rows being checked."""
        return tuple(check for check in self.checks_of(table) if not checks.reads(check))

    def cross_table_checks(self, table: str) -> tuple[Check, ...]:
        """Return the checks that read other tables, and so run after staging."""
        return tuple(check for check in self.checks_of(table) if checks.reads(check))

    def check_for(self, result: CheckResult) -> Check | None:
        """Return the declared check that gave a result."""
        declared = (*self.checks_of(result.table), *self.tests_of(result.table))
        return next((check for check in declared if check.name == result.name), None)

    def needs_staging(self, result: CheckResult) -> bool:
        """Whether a result comes from a model, or from a check that reads another table."""
        check = self.check_for(result)
        is_across = bool(checks.reads(check)) if check else result.name == SET_MEMBERS_CHECK
        return self.is_model(result.table) or is_across

    def is_against_published(self, result: CheckResult) -> bool:
        """Whether a result's baseline is the table as readers see it."""
        check, node = self.check_for(result), self.graph.nodes.get(result.table)
        is_whole = node is not None and not node.model.options.partition_by
        return bool(check and check.drift and (check.against == "published" or is_whole))

    def seen_by_checks(self, model: str) -> set[str]:
        """Return the tables that can change what a model's checks see."""
        return self.graph.upstream([*self.tested_with([model]), *self.tables_read_by(self.checks_of(model))])


def rows_key(feed: Feed) -> str:
    """Return the fingerprint of all that decides the accepted rows under a contract."""
    quarantining = [
        check.non_default_settings("name", "expect", "per", "tolerance", "nulls")
        for check in feed.named_checks
        if checks.on_fail(check, is_feed=True) == "quarantine"
    ]
    return digest(feed.rows_fingerprint, quarantining) + Masks.of(feed).marks


def match_sql(file_set: FileSet) -> str:
    return f"nullif(try(({syntax.bare(file_set.match)})::VARCHAR), '')"


def as_of_sql(feed: Feed) -> str:
    return f"try(({syntax.bare(feed.as_of or '')})::TIMESTAMPTZ::TIMESTAMP)"
