"""One table's way from what the database has to what the lake has."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from lakegate.catalog import LakeState
from lakegate.engine import Session, ident, idents, literal
from lakegate.errors import StorageError, counted
from lakegate.sinks.exports.postgres.columns import Column, Place, definitions_sql
from lakegate.sinks.exports.postgres.connection import Transaction
from lakegate.sinks.exports.postgres.ledger import Layout
from lakegate.sinks.exports.postgres.rows import RowChanges, all_rows, changed_rows
from lakegate.units import Shape

log = logging.getLogger("lakegate")


@dataclass
class TableUpdate:
    """`send_rows` blocks no reader. What would is left for `alter`, when all tables' rows have been sent."""

    database: Transaction
    session: Session
    place: Place
    table: str
    shape: Shape
    columns: Sequence[Column]
    comments: dict[str, str]
    before: Layout | None
    """None if the table has yet to be created."""
    since: int | None
    """The commit whose rows it has; None if they are all to be sent again."""
    _staged: Place | None = None

    @cached_property
    def layout(self) -> Layout:
        types = {column.name: [column.type.name, column.source_type] for column in self.columns}
        return Layout(types, [self.shape.partition_by, *self.shape.key], self.comments)

    @cached_property
    def dropped(self) -> list[str]:
        return [name for name in (self.before or self.layout).columns if name not in self.layout.columns]

    @cached_property
    def added(self) -> list[Column]:
        return [column for column in self.columns if column.name not in (self.before or self.layout).columns]

    @cached_property
    def retyped(self) -> list[Column]:
        old = (self.before or self.layout).columns
        return [
            column
            for column in self.columns
            if column.name in old and old[column.name][0] != column.type.name
        ]

    @property
    def alters_columns(self) -> bool:
        return bool(self.dropped or self.added or self.retyped)

    def require_no_view_in_the_way(self) -> None:
        for name in self.dropped:
            require_no_view(self.database, self.place, name, "dropped")
        for column in self.retyped:
            require_no_view(self.database, self.place, column.name, f"changed to {column.type.name}")

    def send_rows(self, state: LakeState) -> None:
        changes = self._row_changes(state)
        if self.before is None:
            self.database.run(f"CREATE TABLE {self.place.sql} ({definitions_sql(self.columns)})")
        elif changes.deletes_all:  # TRUNCATE would block readers, and show older snapshots an empty table.
            self.database.run(f"DELETE FROM {self.place.sql}")
        for key, values in changes.deleted:
            self._delete(key, values)
        if not changes.sent:
            return
        rows = " UNION ALL ".join(f"FROM ({select})" for select in changes.sent)
        self._warn_of_altered_values(rows)
        if self.added or self.retyped:
            self._staged = self.database.stage(self.columns, self.session, rows)
        else:
            self.database.copy(self.place, self.columns, self.session, rows)

    def alter(self) -> None:
        """Change the columns in place, so that views, grants and indexes survive; then set the comments."""
        steps = [
            *(f"DROP COLUMN IF EXISTS {ident(name)}" for name in self.dropped),
            *(
                f"ALTER COLUMN {ident(column.name)} TYPE {column.type.name} USING NULL"
                for column in self.retyped
            ),
            *(f"ADD COLUMN {definitions_sql([column])}" for column in self.added),
        ]
        if steps:
            self.database.run(f"ALTER TABLE {self.place.sql} {', '.join(steps)}")
        if self._staged:
            names = idents(self.layout.columns)
            self.database.run(
                f"INSERT INTO {self.place.sql} ({names}) SELECT {names} FROM {self._staged.sql}"
            )
        old = self.before.comments if self.before else {}
        for name in ("", *self.layout.columns):
            if old.get(name) != (comment := self.comments.get(name)):
                subject = f"COLUMN {self.place.sql}.{ident(name)}" if name else f"TABLE {self.place.sql}"
                self.database.run(
                    f"COMMENT ON {subject} IS {literal(comment and comment.replace(chr(0), ''))}"
                )

    def _row_changes(self, state: LakeState) -> RowChanges:
        if self.since is None or not self._keeps_its_rows(state, self.since):
            return all_rows(self.session, state.table(self.table, self.shape))
        return changed_rows(self.session, state, self.table, self.shape, self.columns, self.since)

    def _keeps_its_rows(self, state: LakeState, since: int) -> bool:
        """Whether a unit that was sent before still gives the same rows."""
        old, new = self.before, self.layout
        if old is None or old.identity != new.identity:
            return False
        if any(old.columns.get(name, types) != types for name, types in new.columns.items()):
            return False
        added = {column.source.lower() for column in self.added}
        return not added or not any(
            name.lower() in added for unit in state.units_at(self.table, since) for name, _ in unit.schema
        )

    def _delete(self, key: Sequence[Column], values: str) -> None:
        staged = self.database.stage(key, self.session, values)
        self.database.run(f"ANALYZE {staged.sql}")
        has_nulls = self.session.row(
            f"SELECT {', '.join(f'bool_or({ident(part.source)} IS NULL)' for part in key)} FROM ({values})"
        )
        # Arrays match NULL with NULL and, unlike IS NOT DISTINCT FROM, can be hashed.
        matches = [
            ("ARRAY[{}] = ARRAY[{}]" if is_nullable else "{} = {}").format(
                part.comparable("old"), part.comparable("gone")
            )
            for part, is_nullable in zip(key, has_nulls, strict=True)
        ]
        self.database.run(
            f"DELETE FROM {self.place.sql} old USING {staged.sql} gone WHERE {' AND '.join(matches)}"
        )

    def _warn_of_altered_values(self, rows: str) -> None:
        tests = {column: column.type.altered_sql for column in self.columns if column.type.altered_sql}
        if not tests:
            return
        counts = (f"count(*) FILTER ({test.format(ident(column.source))})" for column, test in tests.items())
        for column, count in zip(
            tests, self.session.row(f"SELECT {', '.join(counts)} FROM ({rows})"), strict=True
        ):
            if count:
                log.warning(
                    "PostgreSQL cannot hold %s of %s.%s exactly: %s.",
                    *(counted(count, "value"), self.table, column.source, column.type.alteration),
                )


def require_no_view(database: Transaction, place: Place, column: str | None, change: str) -> None:
    """Raise, naming them, if views use a column or a table. It is asked before any row is sent."""
    views = database.rows(
        "SELECT DISTINCT n.nspname || '.' || v.relname FROM pg_depend d "
        "JOIN pg_rewrite r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid "
        "JOIN pg_class v ON v.oid = r.ev_class JOIN pg_namespace n ON n.oid = v.relnamespace "
        "LEFT JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid "
        "WHERE d.refobjid = to_regclass($1) AND v.oid <> d.refobjid AND $2 IN ('', a.attname::text) "
        "ORDER BY 1",
        place.sql,
        column or "",
    )
    if views:
        subject = f"The column {column} of {place}" if column else f"The table {place}"
        raise StorageError(
            f"{subject} must be {change}, but is used by the view {', '.join(name for (name,) in views)}. "
            "Drop the view, run, and create it again."
        )
