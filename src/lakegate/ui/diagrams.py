"""Laying out lineage from left to right, a band of columns for each layer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from statistics import mean

from lakegate import DataUnit, Lineage, Status
from lakegate.lake.display import unit_state
from lakegate.project import feed_table

BOX_WIDTH, BOX_HEIGHT = 204, 54
_COLUMN, _ROW, _MARGIN, _HEADING = 260, 68, 14, 42


@dataclass(frozen=True)
class Node:
    ref: str
    layer: str
    title: str
    note: str
    state: str
    is_chosen: bool = False


@dataclass(frozen=True)
class Diagram:
    boxes: list[tuple[Node, int, int]]
    """Each node, with its left and top."""
    curves: list[str]
    layers: list[tuple[str, int, int]]
    """Each layer, with its left and width."""
    width: int
    height: int
    box: tuple[int, int] = (BOX_WIDTH, BOX_HEIGHT)


def withdrawn_inputs(graph: Mapping[str, Sequence[str]], status: Status) -> dict[str, set[str]]:
    """Return, for each table, those above it that lack their only unit or their NULL partition."""
    withdrawn = {hole.table for hole in status.holes if hole.ref == hole.table}
    above: dict[str, set[str]] = {}
    for name, inputs in graph.items():
        above[name] = withdrawn.intersection(inputs).union(*(above[table] for table in inputs))
    return above


def table_states(graph: Mapping[str, Sequence[str]], status: Status) -> dict[str, str]:
    """Return each table's gravest state: refused, then dirty, withdrawn and waiting."""
    return (
        {name: "waiting" if above else "current" for name, above in withdrawn_inputs(graph, status).items()}
        | {hole.table: "waiting" for hole in status.holes}
        | {hole.table: "withdrawn" for hole in status.holes if hole.ref == hole.table}
        | {unit.dataset: "dirty" for unit in status.dirty}
        | dict.fromkeys(status.dirty_tables, "dirty")
        | {check.table: "refused" for check in status.refused}
    )


def of_tables(graph: Mapping[str, Sequence[str]], status: Status) -> Diagram:
    """Lay out the feeds and tables. A feed's node has the ref `feed/`."""
    nodes, edges = [], [(source, name) for name, inputs in graph.items() for source in inputs]
    for feed in status.feeds:
        pending = (state for state in ("held", "waiting") if feed.deliveries.get(state))
        state = next(pending, "late" if feed.is_late else "current")
        nodes.append(Node(f"{feed.name}/", "feeds", feed.name, "", state))
        edges.append((f"{feed.name}/", feed_table(feed.name)))
    states = table_states(graph, status)
    nodes += [Node(name, *_split(name), "", states[name]) for name in graph]
    return _arrange(nodes, edges)


def of_units(lineage: Lineage) -> Diagram:
    units = sorted(lineage.units, key=lambda unit: (unit.dataset, unit.ref, unit.published_time))
    nodes = [_unit_node(unit, lineage.roots == (unit.id,)) for unit in units]
    return _arrange(
        nodes, [(str(source), str(built)) for source, built in {*lineage.upstream, *lineage.downstream}]
    )


def _unit_node(unit: DataUnit, is_chosen: bool) -> Node:
    layer, name = _split(unit.dataset)
    if unit.schema is None:
        title, note = unit.ref.partition("/")[2] or name, name
    else:
        title, note = name, unit.partition or ""
    return Node(str(unit.id), layer, title, note, unit_state(unit), is_chosen)


def _split(dataset: str) -> tuple[str, str]:
    layer, dot, name = dataset.partition(".")
    return (layer, name) if dot else ("files", dataset)


def _arrange(nodes: Sequence[Node], edges: Sequence[tuple[str, str]]) -> Diagram:
    sources: dict[str, list[str]] = {node.ref: [] for node in nodes}
    for source, ref in sorted(edges):
        sources[ref].append(source)
    columns, layers = _columns(nodes, sources)
    rows = _rows(nodes, sources, columns)
    at = {ref: (_MARGIN + columns[ref] * _COLUMN, _HEADING + rows[ref] * _ROW) for ref in sources}
    spare = _COLUMN - BOX_WIDTH - 2 * _MARGIN
    return Diagram(
        boxes=sorted(((node, *at[node.ref]) for node in nodes), key=lambda box: box[1:]),
        curves=[_curve(at[source], at[ref]) for ref in sources for source in sources[ref]],
        layers=[(name, start * _COLUMN, (end - start) * _COLUMN - spare) for name, start, end in layers],
        width=max((x for x, _ in at.values()), default=0) + BOX_WIDTH + _MARGIN,
        height=max((y for _, y in at.values()), default=0) + BOX_HEIGHT + _MARGIN,
    )


def _columns(
    nodes: Sequence[Node], sources: Mapping[str, list[str]]
) -> tuple[dict[str, int], list[tuple[str, int, int]]]:
    """Return each node's column, right of its sources, and each layer's span of columns."""
    depths: dict[str, int] = {}
    for ref in TopologicalSorter(sources).static_order():
        depths[ref] = max((depths[source] + 1 for source in sources[ref]), default=0)
    members: dict[str, list[str]] = {}
    for node in sorted(nodes, key=lambda node: depths[node.ref]):
        members.setdefault(node.layer, []).append(node.ref)
    columns: dict[str, int] = {}
    layers, start = [], 0
    for layer in sorted(members, key=lambda name: depths[members[name][-1]] if name != "refined" else 0.5):
        for ref in members[layer]:
            columns[ref] = max(
                [start, *(columns[source] + 1 for source in sources[ref] if source in columns)]
            )
        end = max(columns.values()) + 1
        layers.append((layer, start, end))
        start = end
    return columns, layers


def _rows(
    nodes: Sequence[Node], sources: Mapping[str, list[str]], columns: Mapping[str, int]
) -> dict[str, int]:
    """Return each node's row: level with its sources, or else the next free one."""
    rows: dict[str, int] = {}
    for column in sorted(set(columns.values())):
        wanted = {
            node.ref: mean([rows[source] for source in sources[node.ref] if source in rows] or [0])
            for node in nodes
            if columns[node.ref] == column
        }
        free = 0
        for ref in sorted(wanted, key=wanted.__getitem__):
            rows[ref] = max(free, int(wanted[ref] + 0.5))
            free = rows[ref] + 1
    return rows


def _curve(source: tuple[int, int], target: tuple[int, int]) -> str:
    x, y = source[0] + BOX_WIDTH, source[1] + BOX_HEIGHT // 2
    to_x, to_y = target[0], target[1] + BOX_HEIGHT // 2
    gap = _COLUMN - BOX_WIDTH
    return f"M{x} {y}H{to_x - gap}C{to_x - gap // 2} {y} {to_x - gap // 2} {to_y} {to_x} {to_y}"
