"""Typing a delivery's records into one table.

A quick load assumes that every cell is plain and valid, and gives up at the first that is not. Only then
does a thorough load weigh spellings, repair cells and work out reasons.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from lakegate.checks import BATCH
from lakegate.engine import QueryError, Session, ident, idents, literal, syntax
from lakegate.gate.cells import Cell, a_type
from lakegate.gate.evidence import Spellings, weigh
from lakegate.readers import FAULT, Source, numbers
from lakegate.units import Schema

ROWS = "_lg_rows"
"""After a thorough load: every record, typed as far as possible, with the next two columns and `FAULT`."""
REASONS = "_lg_reasons"
REPAIRS = "_lg_repairs"

TRIMMED = "padding trimmed"
FROM_TEXT = "sent as text"
BLANKED = "so it was blanked"


@dataclass(frozen=True, slots=True)
class Derived:
    name: str
    sql: str
    sql_type: str
    is_required: bool

    @property
    def typed(self) -> str:
        return f"({syntax.bare(self.sql)})::{self.sql_type}"


@dataclass(frozen=True, slots=True)
class Loaded:
    received: int
    is_thorough: bool = False
    """If not, the rows are all sound, and are the table `BATCH` itself."""
    spellings: Spellings = field(default_factory=Spellings)


@dataclass(frozen=True)
class Load:
    source: Source
    cells: Sequence[Cell]
    derived: Sequence[Derived]
    constants: str
    """`_file` and `_as_of`, for a select list."""
    schema: Schema

    def run(self, session: Session) -> Loaded:
        try:
            return Loaded(session.row(f"CREATE TABLE {BATCH} AS {self._quick()}")[0])
        except QueryError:
            pass
        texts = _step(self.source.rows, [f"{cell.cleaned(True)} AS {cell.text}" for cell in self.cells])
        spellings = weigh(session, self.cells, texts)
        (received,) = session.row(f"CREATE TABLE {ROWS} AS {self._thorough(texts, spellings)}")
        return Loaded(received, True, spellings)

    def _quick(self) -> str:
        odd = [f"{FAULT} IS NOT NULL"]
        values, named = [], []
        for cell in self.cells:
            text = cell.cleaned(False)
            values.append(f"{cell.plain(text)} AS {cell.value}")
            named.append(f"{cell.value} AS {ident(cell.binding.name)}")
            odd += [condition for condition, _ in cell.rules(f"({text})")]
            odd += filter(None, [cell.is_padded, cell.is_mistyped, self._has_doubtful_point(cell, text)])
            if cell.binding.is_required:
                odd.append(f"{cell.value} IS NULL")
        line = f"CASE WHEN {' OR '.join(odd)} THEN error('') ELSE _line END AS _line"
        rows = f"SELECT {', '.join([line, *named])} FROM ({_step(self.source.rows, values)})"
        if not self.derived:
            return rows
        rows = _step(rows, [self.constants])
        for each in self.derived:
            value = f"coalesce({each.typed}, error(''))" if each.is_required else each.typed
            rows = _step(rows, [f"{value} AS {ident(each.name)}"])
        return f"SELECT _line, {idents(name for name, _ in self.schema)} FROM ({rows})"

    def _has_doubtful_point(self, cell: Cell, text: str) -> str | None:
        if not (cell.is_parsed and numbers.is_number(cell.sql_type)) or cell.sql_type == "BIGINT":
            return None
        if cell.options.decimal == ",":
            return f"({cell.is_spelled} AND contains({text}, '.'))"
        is_open = cell.options.decimal is None and self.source.detected.get("delimiter") == ";"
        return numbers.is_either(text) if is_open else None

    def _parsed(self, texts: str, spellings: Spellings) -> str:
        """Columns that are spelled alike share one parser, which is slow to plan."""
        alike: dict[str, list[Cell]] = {}
        values = []
        for cell in self.cells:
            if spelling := spellings.of.get(cell.index):
                parser = cell.parsed(spelling, "_lg_cell.text", "_lg_cell.is_spelled")
                alike.setdefault(parser, []).append(cell)
            else:
                values.append(f"{cell.plain(cell.text)} AS {cell.value}")
        lists = []
        for number, (parser, cells) in enumerate(alike.items()):
            inputs = ", ".join(f"{{text: {cell.text}, is_spelled: {cell.is_spelled}}}" for cell in cells)
            lists.append(f"list_transform([{inputs}], lambda _lg_cell: {parser}) AS _lg_list{number}")
            values += [f"_lg_list{number}[{place}] AS {cell.value}" for place, cell in enumerate(cells, 1)]
        return _step(_step(texts, lists), values)

    def _thorough(self, texts: str, spellings: Spellings) -> str:
        problems = [f"{_first(cell.rules(cell.text))} AS {cell.problem}" for cell in self.cells]
        rows = _step(self._parsed(texts, spellings), problems)
        named, reasons, repairs = [], [], [_first([(_any_padded(self.cells), TRIMMED)])]
        for cell in self.cells:
            name, column, value, reason = cell.binding.name, cell.binding.column, cell.value, cell.problem
            if column.on_invalid == "blank":
                value, reason = f"CASE WHEN {cell.problem} IS NULL THEN {value} END", "NULL"
                repairs.append(f"{cell.problem} || ', {BLANKED}'")
            else:
                reason = f"'type: ' || {reason}"
            if cell.binding.is_required:
                missing = _first([(f"{value} IS NULL", f"schema: {name} is required")])
                reason = f"coalesce({reason}, {missing})"
            if cell.is_mistyped:
                repairs.append(_first([(cell.is_mistyped, f"{name} is {a_type(column.type)} {FROM_TEXT}")]))
            named.append(f"{value} AS {ident(name)}")
            reasons.append(reason)
        verdict = f"CASE WHEN {FAULT} IS NULL THEN {_listed(reasons)} ELSE ['schema: ' || {FAULT}] END"
        named += [f"{verdict} AS {REASONS}", f"{_listed(repairs)} AS {REPAIRS}", self.constants]
        rows = f"SELECT _line, {FAULT}, {', '.join(named)} FROM ({rows})"
        for each in self.derived:
            rows = _derive(rows, each)
        columns = idents(name for name, _ in self.schema)
        return f"SELECT _line, {columns}, {FAULT}, {REASONS}, {REPAIRS} FROM ({rows})"


def _derive(rows: str, derived: Derived) -> str:
    """In a list, a NULL result can be told from a failure. A record that is already bad gains no reason."""
    problems = [("_lg_tried IS NULL", f"type: {derived.name} cannot be derived")]
    if derived.is_required:
        problems.append(("_lg_tried[1] IS NULL", f"schema: {derived.name} is required"))
    reasons = f"coalesce({REASONS}, {_listed([_first(problems)])})"
    return (
        f"SELECT * EXCLUDE (_lg_tried) REPLACE ({reasons} AS {REASONS}), "
        f"_lg_tried[1] AS {ident(derived.name)} "
        f"FROM ({_step(rows, [f'try([{derived.typed}]) AS _lg_tried'])})"
    )


def _step(rows: str, columns: Sequence[str]) -> str:
    return f"SELECT {', '.join(['*', *columns])} FROM ({rows})"


def _any_padded(cells: Sequence[Cell]) -> str:
    return " OR ".join(filter(None, (cell.is_padded for cell in cells))) or "false"


def _first(cases: Sequence[tuple[str, str]]) -> str:
    """The words of the first condition that is true."""
    whens = " ".join(f"WHEN {condition} THEN {literal(words)}" for condition, words in cases)
    return f"CASE {whens} END" if cases else "NULL::VARCHAR"


def _listed(texts: Sequence[str]) -> str:
    """A list of the texts that are not NULL, or NULL if they all are."""
    each = ", ".join([*texts, "NULL::VARCHAR"])
    present = f"list_filter([{each}], lambda _lg_x: _lg_x IS NOT NULL)"
    return f"CASE WHEN coalesce({each}) IS NOT NULL THEN {present} END"
