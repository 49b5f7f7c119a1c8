"""A query's result."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any, Self, TypeVar

import duckdb

from lakegate.engine import Engine, QueryError, Session
from lakegate.engine.session import translate
from lakegate.engine.types import TIMESTAMPS, replace_types, type_ids
from lakegate.errors import UsageError
from lakegate.lake.notebook import rows_html
from lakegate.lake.value_text import TimeText
from lakegate.units import Schema

T = TypeVar("T")
_BATCH = 10_000
_AS_TEXT = dict.fromkeys(["date", "time_ns", "interval", *TIMESTAMPS], "VARCHAR")
_BEYOND_PYTHON = r"infinity|:\d\d\.\d{7}|\d (year|month)"


class Rows:
    """A query, fixed to the commit at which it was asked. It runs each time its rows are fetched."""

    def __init__(self, engine: Engine, session: Session, sql: str) -> None:
        self._session = session
        self._sql = sql
        self._close = weakref.finalize(self, _close, engine, session)

    @property
    def schema(self) -> Schema:
        """Column names with their DuckDB types."""
        return self._fetch(lambda: self._session.schema(self._sql))

    def count(self) -> int:
        return int(self._fetch(lambda: self._session.row(f"SELECT count(*) FROM ({self._sql}\n)"))[0])

    def fetchall(self, limit: int | None = None, offset: int = 0) -> list[tuple[Any, ...]]:
        if limit is None and not offset:
            return self._fetch(lambda: self._session.rows(self._sql))
        return self._fetch(
            lambda: self._session.rows(f"FROM ({self._sql}\n) LIMIT ? OFFSET ?", [limit, offset])
        )

    def arrow(self) -> Any:
        """A `pyarrow.Table`."""
        return self._fetch(lambda: self._session.arrow(self._sql))

    def df(self) -> Any:
        """A pandas DataFrame."""
        return self._fetch(lambda: self._session.connection.execute(self._sql).df())

    def pl(self) -> Any:
        """A Polars DataFrame."""
        return self._fetch(lambda: self._session.connection.sql(self._sql).pl())

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        """Rows one at a time, without holding them all in memory."""
        return self._stream(self._sql)

    def close(self) -> None:
        """Free the engine now, rather than when this object is collected."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return self._fetch(lambda: str(self._session.connection.sql(self._sql)))

    def _repr_html_(self) -> str:
        return self._fetch(lambda: rows_html(self._session.connection.sql(self._sql)))

    def _stream(self, sql: str) -> Iterator[tuple[Any, ...]]:
        with closing(self._fetch(self._session.cursor)) as cursor:
            result = self._fetch(lambda: cursor.execute(sql))
            while batch := self._fetch(lambda: result.fetchmany(_BATCH)):
                yield from batch

    def _fetch(self, action: Callable[[], T]) -> T:
        if not self._close.alive:
            raise UsageError("These rows are closed; ask the query again.")
        try:
            try:
                return action()
            except duckdb.Error as error:
                raise translate(error) from error
        except QueryError as error:
            raise UsageError(f"The query failed: {error}") from error


def exact_rows(rows: Rows, limit: int | None = None, offset: int = 0) -> Iterator[tuple[Any, ...]]:
    """Yield rows to print. A time or interval that Python's types would alter comes as text."""
    schema, sql = rows.schema, rows._sql
    if limit is not None:
        sql = f"FROM ({sql}\n) LIMIT {limit} OFFSET {offset}"
    texts = {
        place: f"if(regexp_matches(#{place + 1}::VARCHAR, '{_BEYOND_PYTHON}'), "
        f"#{place + 1}::{replace_types(sql_type, _AS_TEXT)}, NULL)"
        for place, (_, sql_type) in enumerate(schema)
        if not type_ids(sql_type).isdisjoint(_AS_TEXT)
    }
    if not texts:
        yield from rows._stream(sql)
        return
    for row in rows._stream(f"SELECT *, {', '.join(texts.values())} FROM ({sql}\n)"):
        cells = list(row[: len(schema)])
        for place, text in zip(texts, row[len(schema) :], strict=True):
            if text is not None:
                cells[place] = TimeText(text) if isinstance(text, str) else text
        yield tuple(cells)


def _close(engine: Engine, session: Session) -> None:
    session.close()
    engine.close()
