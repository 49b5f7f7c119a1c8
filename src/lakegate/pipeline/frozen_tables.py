"""When one table must stay as it is, which others must stay with it."""

from collections.abc import Mapping

from lakegate.models.graph import Graph
from lakegate.units import Table


def tied_to(
    graph: Graph, models: set[str], published: Mapping[str, Table], staged: Mapping[str, Table]
) -> set[str]:
    """These models, and every model that would disagree with them if it alone moved to its staged version."""
    moved = {name for name, table in staged.items() if _differs(published.get(name), table)}
    dirty = {name for name, table in published.items() if any(unit.is_dirty for unit in table.units)}
    dirty &= graph.nodes.keys()
    frozen = graph.downstream(models)
    while True:
        wider = frozen | graph.downstream(moved & graph.upstream(frozen))
        # Models that one recall left dirty turn clean together.
        wider |= graph.downstream(dirty & graph.downstream(graph.upstream(frozen & dirty)))
        wider &= graph.nodes.keys()  # A feed drops recalled rows whatever happens.
        if wider == frozen:
            return frozen
        frozen = wider


def _differs(published: Table | None, staged: Table) -> bool:
    return bool(staged.units) if published is None else published.version != staged.version
