"""The stored format's version, and the numbered steps that bring an older lake up to it."""

import logging
from collections.abc import Callable

from sqlalchemy import Connection, inspect, select

from lakegate.catalog import schema
from lakegate.catalog.database import Database
from lakegate.errors import CatalogError
from lakegate.storage import Storage
from lakegate.units import MAIN, new_id

log = logging.getLogger("lakegate")


def _to_format_2(connection: Connection, storage: Storage) -> None:
    from lakegate.catalog.migrations.format_2 import upgrade

    upgrade(connection, storage)


def _to_format_3(connection: Connection, storage: Storage) -> None:
    from lakegate.catalog.migrations.format_3 import upgrade

    upgrade(connection, storage)


STEPS: list[Callable[[Connection, Storage], None]] = [_to_format_2, _to_format_3]
"""`STEPS[0]` turns format 1 into format 2, and so on. What a released step does never changes."""


def newest_format() -> int:
    return len(STEPS) + 1


def stored_format(connection: Connection) -> int:
    """Return the lake's format; 0 for a database that holds no lake yet."""
    if not inspect(connection).has_table(schema.lake.name):
        return 0
    version: int = connection.scalar(select(schema.lake.c.format)) or 0
    if version > newest_format():
        raise CatalogError(
            f"This lake is in format {version}, and this Lakegate knows formats up to {newest_format()}. "
            "Upgrade Lakegate; the lake has not been touched."
        )
    return version


def migrate(database: Database, connection: Connection, storage: Storage) -> bool:
    """Create or upgrade the catalog, inside the caller's transaction. Returns whether it was upgraded."""
    version = stored_format(connection)
    if version == 0:
        schema.metadata.create_all(connection)
        connection.execute(schema.lake.insert().values(format=newest_format(), revision=0, id=new_id()))
        connection.execute(schema.branches.insert().values(name=MAIN, head_commit=0, settled=""))
    if version in (0, newest_format()):
        return False
    # First, so that this waits for a writer of the older release, and that writer cannot commit afterwards.
    connection.execute(
        schema.lake.update().values(format=newest_format(), revision=schema.lake.c.revision + 1)
    )
    log.warning(
        "Upgrading the lake from format %s to %s; older releases will not open it.", version, newest_format()
    )
    database.back_up(f"format-{version}")
    for step in STEPS[version - 1 :]:
        step(connection, storage)
    return True
