"""How a table's units have changed since a commit."""

from sqlalchemy import and_, or_

from lakegate.catalog import schema
from lakegate.catalog.selects import select_units
from lakegate.catalog.state import LakeState
from lakegate.units import Unit


def changes_since(state: LakeState, table: str, commit: int) -> tuple[list[Unit], list[Unit]]:
    """Return the units that are current and were not then, and those that were and no longer are."""
    spans = schema.spans.c
    has_entered = and_(spans.first_commit > commit, spans.end_commit.is_(None))
    has_left = and_(spans.first_commit <= commit, spans.end_commit > commit)
    query = select_units(spans.end_commit).where(
        spans.unit_id == schema.units.c.id,
        spans.dataset == table,
        spans.branch == state.branch,
        or_(has_entered, has_left),
    )
    entered, left = dict[str, Unit](), dict[str, Unit]()
    rows = state.connection.execute(query).all()
    for row, unit in zip(rows, state.to_units(rows), strict=True):
        (entered if row.end_commit is None else left)[unit.id] = unit
    returned = entered.keys() & left.keys()
    return (
        [unit for unit in entered.values() if unit.id not in returned],
        [unit for unit in left.values() if unit.id not in returned],
    )
