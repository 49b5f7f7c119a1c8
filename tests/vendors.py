"""A feed that several vendors send a daily file to."""

from datetime import timedelta

from sqlalchemy import select

from lakegate.catalog import open_catalog, schema
from lakegate.errors import StorageError
from lakegate.project import load_project
from lakegate.storage.inbox import FolderInbox

DATED = r"regexp_extract(_file, '\d{4}-\d\d-\d\d')::date"
SMALL = {"name": "small", "expect": "sum(qty) < 100"}


def define_sales(project, settings=None, **feed):
    sales = {
        "files": "inbox/{sender}/*.csv",
        "columns": {"day": "date", "sku": "text", "qty": "int"},
        "partition_by": "day",
        "as_of": DATED,
        "checks": [SMALL],
    }
    project.define(settings, sales={key: value for key, value in (sales | feed).items() if value is not None})


def drop_day(project, sender, day, *quantities, sku="s"):
    rows = "".join(f"2025-03-{day:02},{sku}{n},{qty}\n" for n, qty in enumerate(quantities or [day]))
    project.drop(sender, f"2025-03-{day:02}.csv", "day,sku,qty\n" + rows)


def unmount(monkeypatch, folder):
    """Make the globs under a folder fail to be listed."""
    offers = FolderInbox.offers

    def failing(inbox):
        if inbox.pattern.startswith(folder):
            raise StorageError("the share is not mounted")
        return offers(inbox)

    monkeypatch.setattr(FolderInbox, "offers", failing)


def let_pass(project, hours):
    """Move every arrival, and the log, that far into the past."""
    columns = [
        schema.batches.c.arrived,
        schema.verdicts.c.position,
        schema.units.c.published_time,
        schema.events.c.time,
    ]
    with open_catalog(load_project(project.root)).database.transaction(True) as connection:
        for column in columns:
            for time in sorted(filter(None, connection.scalars(select(column).distinct()))):
                moved = {column.name: time - timedelta(hours=hours)}
                connection.execute(column.table.update().where(column == time).values(moved))
