"""DuckDB: sessions, tasks, and SQL text."""

from lakegate.engine.factory import open_engine
from lakegate.engine.session import QueryError, Session
from lakegate.engine.tasks import Engine, Task
from lakegate.engine.text import cause, ident, idents, literal, same_key, table_name, typed_nulls

__all__ = [
    "Engine",
    "QueryError",
    "Session",
    "Task",
    "cause",
    "ident",
    "idents",
    "literal",
    "open_engine",
    "same_key",
    "table_name",
    "typed_nulls",
]
