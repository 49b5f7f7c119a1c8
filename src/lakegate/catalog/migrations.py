"""The stored format's version, and the numbered steps that bring an older lake up to it."""

from collections.abc import Callable

from sqlalchemy import Connection, inspect, select

from lakegate.catalog import schema
from lakegate.errors import CatalogError

STEPS: list[Callable[[Connection], None]] = []
"""`STEPS[0]` turns format 1 into format 2, and so on. A released step is never edited."""


def newest_format() -> int:
    return len(STEPS) + 1


def stored_format(connection: Connection) -> int:
    """0 for a database that holds no lake yet."""
    if not inspect(connection).has_table(schema.lake.name):
        return 0
    found: int = connection.scalar(select(schema.lake.c.format)) or 0
    if found > newest_format():
        raise CatalogError(
            f"This lake is in format {found}, and this Lakegate knows formats up to {newest_format()}. "
            "Upgrade Lakegate; the lake has not been touched."
        )
    return found


def migrate(connection: Connection) -> None:
    """Create or upgrade the catalog, inside the caller's transaction."""
    found = stored_format(connection)
    if found == 0:
        schema.metadata.create_all(connection)
        connection.execute(schema.lake.insert().values(format=newest_format(), revision=0))
    elif found < newest_format():
        for step in STEPS[found - 1 :]:
            step(connection)
        connection.execute(schema.lake.update().values(format=newest_format()))
