"""The catalog: what was received, what was decided, and which units make each table at each commit."""

from lakegate.catalog.catalog import Catalog, Writer, open_catalog
from lakegate.catalog.snapshot import Snapshot

__all__ = ["Catalog", "Snapshot", "Writer", "open_catalog"]
