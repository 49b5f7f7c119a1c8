"""The catalog: what was received, what was decided, and which units make each table at each commit."""

from lakegate.catalog.catalog import Catalog, Writer, open_catalog
from lakegate.catalog.state import LakeState

__all__ = ["Catalog", "LakeState", "Writer", "open_catalog"]
