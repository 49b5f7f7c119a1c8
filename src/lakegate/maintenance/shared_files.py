"""Stand-in until compaction is merged."""

from collections.abc import Collection

from lakegate.catalog import Catalog, Writer
from lakegate.units import Changes


def leave_behind(
    catalog: Catalog, writer: Writer, unit_ids: Collection[str], locations: Collection[str]
) -> None:
    with catalog.read() as state:
        files = {unit.file.location for unit in state.units_by_id(unit_ids)}
    writer.commit(Changes("erase", deleted={*files, *locations}))
