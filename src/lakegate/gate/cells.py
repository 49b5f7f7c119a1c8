"""The SQL that cleans, types and judges one column's cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from lakegate.engine import ident, literal, syntax
from lakegate.engine.types import is_numeric
from lakegate.gate.bindings import Binding
from lakegate.project import ReadOptions
from lakegate.readers import NULL_WORDS, PADDING, Field, Source, json_cells, numbers, times
from lakegate.units import Reason
from lakegate.units.wording import FileCode, GateCode, SheetCode, ValueCode

_NULL_WORDS = f"(?i){'|'.join(map(re.escape, NULL_WORDS))}"
_ENDS = ("starts_with", "suffix")
_CODES = tuple(map(ord, PADDING))
_NOTHING = Field("", "NULL::VARCHAR")


@dataclass(frozen=True, slots=True)
class Spelling:
    """What the whole column's evidence says about its text."""

    mark: str | None = "."
    order: times.Order | None = None
    is_serial: bool = False


@dataclass(frozen=True)
class Cell:
    """One column's expressions. `text`, `value` and `problem` name what the steps of a load compute."""

    index: int
    binding: Binding
    source: Source
    options: ReadOptions
    formats_in_use: tuple[str, ...] | None = None
    """Those of the column's `formats` that its values use, once that is known."""
    rivals: tuple[str, ...] = ()
    """Formats that the column leaves open. A value on which they differ is not read."""
    plain_mark: str | None = "."
    """The decimal mark that the plain pass takes. With None, a number that has a fraction is odd."""
    plain_date: times.NumericDate | None = None
    """A spelling that the plain pass takes besides ISO."""

    @property
    def text(self) -> str:
        return f"_lg_text{self.index}"

    @property
    def value(self) -> str:
        return f"_lg_value{self.index}"

    @property
    def problem(self) -> str:
        return f"_lg_problem{self.index}"

    @cached_property
    def sql_type(self) -> str:
        return self.binding.column.sql_type

    @property
    def _field(self) -> Field:
        return self.binding.field or _NOTHING

    @property
    def _repeats_key(self) -> str | None:
        return self._field.repeats_key if self.source.rules > 2 else None

    @cached_property
    def native(self) -> str | None:
        """The value itself, if the format already holds it in the column's type."""
        sql, kind = self._field.native or (None, None)
        is_raw = not (self.binding.column.map or self.options.nulls) and kind not in ("VARCHAR", "JSON")
        return sql if kind == self.sql_type and is_raw else None

    @property
    def is_parsed(self) -> bool:
        return bool(self.binding.field) and not self.native and self.sql_type not in ("VARCHAR", "JSON")

    @property
    def has_fractions(self) -> bool:
        """Whether it is a number whose plain spelling may have a point."""
        return self.is_parsed and is_numeric(self.sql_type) and self.sql_type != "BIGINT"

    @property
    def formats(self) -> tuple[str, ...]:
        return self.binding.column.formats if self.formats_in_use is None else self.formats_in_use

    @property
    def takes_formats(self) -> str:
        """Whether formats apply to the cell, which they do not if it is a date already."""
        return f"{self._field.kind} IN ('text', 'int', 'float')" if self.source.is_typed else "true"

    @property
    def has_semicolons(self) -> bool:
        return self.source.detected.get("delimiter") == ";"

    @cached_property
    def doubts_points(self) -> bool:
        """Whether `1.200` is a fraction only if another value shows so, as it need not between commas."""
        if self.options.decimal or not self.source.may_have_bare_commas:
            return False
        return self.has_semicolons or (self.source.rules > 2 and not numbers.shows_point(self.sample))

    @property
    def sample(self) -> tuple[str, ...]:
        """Some of its texts, if each is parsed just as it was sent."""
        return () if self.binding.column.map else self._field.sample

    @cached_property
    def parts(self) -> dict[str, str]:
        """The SQL of the texts that a repair needs, by the names under which they are set aside."""
        parts = {}
        if self.binding.field and (self.binding.column.pattern or not self.native):
            parts[f"_lg_sent{self.index}"] = self.sent
        if self.is_parsed and self.source.is_typed:
            parts[f"_lg_sent_kind{self.index}"] = self._field.kind
        if self._field.is_uncalculated:
            parts[f"_lg_sent_formula{self.index}"] = f"{self._field.is_uncalculated}::VARCHAR"
        if self._repeats_key:
            parts[f"_lg_sent_twice{self.index}"] = f"{self._repeats_key}::VARCHAR"
        return parts

    def without_guess(self) -> "Cell":
        """Return the same cell, but odd wherever the column's evidence could change its value."""
        return replace(self, plain_mark=None, plain_date=None)

    def set_aside(self) -> "Cell":
        """Return the same cell, but read from the names in `parts` instead of from the source."""
        if not (field := self.binding.field):
            return self
        text = f"_lg_sent{self.index}"
        native = field.native and (f"_lg_native{self.index}", field.native[1])
        is_uncalculated = field.is_uncalculated and f"_lg_sent_formula{self.index}::BOOLEAN"
        field = Field(field.header, text, f"_lg_sent_kind{self.index}", None, field.shown and text, native)
        repeats_key = self._repeats_key and f"_lg_sent_twice{self.index}::BOOLEAN"
        field = replace(field, is_uncalculated=is_uncalculated, repeats_key=repeats_key)
        return replace(self, binding=replace(self.binding, field=field))

    @cached_property
    def sent(self) -> str:
        is_exact = is_numeric(self.sql_type) and self.sql_type != "DOUBLE"
        if self.sql_type == "JSON":
            return self._field.json or self._field.text
        return (self._field.shown if is_exact else None) or self._field.text

    @cached_property
    def is_padded(self) -> str | None:
        if not (self.source.padding and self.binding.field) or self.native or self.sql_type == "JSON":
            return None
        if not self.binding.column.trim:
            return None
        if len(self.source.padding) > 2:
            return f"(ord({self.sent}) IN {_CODES} OR ord(({self.sent})[-1]) IN {_CODES})"
        ends = (f"{end}({self.sent}, {literal(pad)})" for pad in self.source.padding for end in _ENDS)
        return f"({' OR '.join(ends)})"

    @cached_property
    def _trimmed(self) -> str:
        if not self.is_padded:
            return self.sent
        trimmed = f"trim({self.sent}, {literal(PADDING)})"
        trimmed = trimmed if self.source.is_keyed or self._field.native else f"nullif({trimmed}, '')"
        return f"(CASE WHEN {self.is_padded} THEN {trimmed} ELSE {self.sent} END)"

    @cached_property
    def is_spelled(self) -> str:
        """Whether the sender wrote the cell as text, so that local spellings apply to it."""
        tests = [f"{self._field.kind} = 'text'"] if self.source.is_typed else []
        if mapping := self.binding.column.map:
            tests.append(f"coalesce({self._trimmed}, '') NOT IN ({', '.join(map(literal, mapping))})")
        return f"({' AND '.join(tests)})" if tests else "true"

    @property
    def is_mistyped(self) -> str | None:
        """Whether a typed format sent a number or a boolean as text."""
        if not (self.source.is_typed and self.is_parsed) or self.sql_type in times.TIME_TYPES:
            return None
        return f"({self.is_spelled} AND {self.value} IS NOT NULL)"

    def cleaned(self, is_repairing: bool) -> str:
        """The text to parse: trimmed, mapped, and NULL if it spells NULL."""
        if self.native and not self.binding.column.pattern:
            return f"CASE WHEN {self.native} IS NOT NULL THEN '' END"
        text = self._trimmed if is_repairing else self.sent
        cases = [
            f"WHEN coalesce({text}, '') = {literal(old)} THEN {literal(new)}"
            for old, new in self.binding.column.map.items()
            if self.binding.field
        ]
        if self.options.nulls:
            cases.append(f"WHEN {numbers.is_among(text, self.options.nulls)} THEN NULL")
        elif is_repairing and self.is_parsed and self.options.nulls is None:
            cases.append(f"WHEN {numbers.matches(text, _NULL_WORDS)} THEN NULL")
        return f"CASE {' '.join(cases)} ELSE {text} END" if cases else text

    @property
    def quick_value(self) -> str:
        """The value that the plain pass gives it."""
        text = self.cleaned(False)
        if self.plain_date:
            return f"coalesce({self.plain_date.read(text, self.sql_type, self._zone)}, {self.plain(text)})"
        if self.has_fractions and self.plain_mark and not self.formats:
            return numbers.common_number(text, self.sql_type, self.plain_mark)
        return self.plain(text)

    @property
    def oddities(self) -> list[str]:
        """The conditions under which `quick_value` will not do, so that the record is odd."""
        text, column = self.cleaned(False), self.binding.column
        conditions: list[str | None] = [condition for condition, _ in self.rules(f"({text})")]
        # Padding fails the patterns of plain values anyway, and looking for it is slow.
        if not self.is_parsed or column.formats or column.map or self.options.nulls:
            conditions.append(self.is_padded)
        if self.binding.is_required:
            conditions.append(f"{self.value} IS NULL")
        if self.has_fractions and self.plain_mark is None:
            conditions.append(f"({self.is_spelled} AND contains({text}, '.'))")
        elif self.has_fractions and self.plain_mark == "." and self.doubts_points:
            conditions.append(numbers.is_either(text))
        return list(filter(None, [*conditions, self.is_mistyped]))

    def plain(self, text: str) -> str:
        """The value if it is spelled as programs write it, or in one of the column's formats."""
        if self.native:
            return self.native
        if not self.is_parsed and self.sql_type != "JSON":
            return f"({text})::{self.sql_type}"
        value = plain_value(text, self.sql_type)
        if self.sql_type == "JSON" and self.source.rules > 1:
            return f"CASE WHEN NOT {json_cells.is_lax(text)} THEN {value} END"
        if not self.formats:
            return value
        # A format may swap ISO's day and month, so it goes first.
        declared = times.formatted_time(text, self.sql_type, self.formats, self._zone)
        if self.source.is_typed:
            declared = f"CASE WHEN {self.takes_formats} THEN {declared} END"
        return self._undisputed(text, f"coalesce({declared}, {value})")

    def readings(self, text: str, formats: Sequence[str]) -> list[str]:
        """The value by each of these formats alone, or NULL where one does not fit."""
        return times.by_each_format(text, self.sql_type, formats, self._zone)

    def _undisputed(self, text: str, value: str) -> str:
        if not self.rivals:
            return value
        readings = ", ".join(self.readings(text, self.rivals))
        is_disputed = f"{self.takes_formats} AND least({readings}) <> greatest({readings})"
        return f"CASE WHEN {is_disputed} THEN NULL ELSE {value} END"

    def parsed(self, spelling: Spelling, text: str, is_spelled: str) -> str:
        """The value in any spelling that the evidence allows."""
        if self.sql_type == "BOOLEAN":
            return numbers.any_bool(text)
        if self.sql_type in times.TIME_TYPES:
            any_time = self._undisputed(text, self._any_time(spelling, text, is_spelled))
            return f"coalesce({self.plain(text)}, {any_time})"
        with_point = numbers.any_number(text, self.sql_type, ".", self.source.rules)
        pointed = f"coalesce({self.plain(text)}, {with_point})"
        if spelling.mark == ".":
            return pointed
        if spelling.mark is None:
            return f"CASE WHEN NOT ({is_spelled} AND {numbers.is_either(text)}) THEN {pointed} END"
        with_comma = numbers.any_number(text, self.sql_type, ",", self.source.rules)
        if self.is_spelled == "true":
            return with_comma
        return f"CASE WHEN {is_spelled} THEN {with_comma} ELSE {pointed} END"

    def _any_time(self, spelling: Spelling, text: str, is_spelled: str) -> str:
        iso_only = bool(self.binding.column.formats)
        value = times.any_time(text, self.sql_type, self._zone, spelling.order, iso_only)
        if not (spelling.is_serial or self._field.shown):
            return value
        serial = times.serial_time(text, self.sql_type, self._zone, self.source.detected.get("epoch", 1900))
        return f"coalesce({value}, CASE WHEN {spelling.is_serial} OR NOT {is_spelled} THEN {serial} END)"

    @property
    def _zone(self) -> times.Zone:
        return times.Zone(self.options.timezone or times.UTC.name, is_strict=self.source.rules > 1)

    def unread_times(self, spelling: Spelling | None) -> list[tuple[str, Reason]]:
        """Return the causes, each after its condition, for which a well-spelled time has no value."""
        if not self.is_parsed or self.sql_type not in ("TIMESTAMP", times.ZONED):
            return []
        tests = {ValueCode.TIME_TOO_FINE: times.is_finer_than_microseconds(self.text)}
        if self._zone.is_strict and any(map(times.names_zone, self.formats)):
            tests[ValueCode.ZONE_ABBREVIATED] = times.has_abbreviation(self.text)
        if self._zone.is_strict and self.options.timezone and spelling:
            in_utc = replace(self, options=self.options.model_copy(update={"timezone": None}))
            code = ValueCode.TIME_AT_CLOCK_CHANGE if self.sql_type == times.ZONED else ValueCode.TIME_REPEATED
            tests[code] = f"{in_utc.parsed(spelling, self.text, self.is_spelled)} IS NOT NULL"
        return [
            (f"CASE WHEN {self.value} IS NULL THEN {test} END", Reason(code, self.binding.name))
            for code, test in tests.items()
        ]

    def rules(self, text: str) -> list[tuple[str, Reason]]:
        """Return each way that a cell can be invalid: a condition, and its reason."""
        name, column, value = self.binding.name, self.binding.column, self.value
        rules = []

        def add(condition: str, code: GateCode, **figures: str | Reason) -> None:
            rules.append((condition, Reason(code, name, figures)))

        if self._field.is_uncalculated:
            rules.append((self._field.is_uncalculated, Reason(SheetCode.FORMULA_NOT_CALCULATED, name)))
        if self._repeats_key:
            rules.append((self._repeats_key, Reason(FileCode.NESTED_KEY_REPEATED, name)))
        if self.is_parsed or self.sql_type == "JSON":
            add(f"{value} IS NULL AND {text} IS NOT NULL", GateCode.WRONG_TYPE, expected=a_type(column.type))
        if self.sql_type == "DOUBLE" and (column.min, column.max) != (None, None):
            add(f"isnan({value})", GateCode.VALUE_IS_NAN)
        if column.min is not None:
            add(f"{value} < {self._constant(column.min)}", GateCode.BELOW_COLUMN_MIN, min=column.min)
        if column.max is not None:
            add(f"{value} > {self._constant(column.max)}", GateCode.ABOVE_COLUMN_MAX, max=column.max)
        if column.values is not None:
            listed = ", ".join(map(self._constant, column.values))
            add(f"{value} NOT IN ({listed})" if listed else f"{value} IS NOT NULL", GateCode.NOT_AMONG_VALUES)
        if (pattern := column.pattern) is not None:
            add(f"NOT {numbers.matches(text, pattern)}", GateCode.PATTERN_MISMATCH, pattern=pattern)
        return rules

    def _constant(self, text: str) -> str:
        if self.sql_type in times.TIME_TYPES and self.options.timezone and self._zone.is_strict:
            return times.constant(text, self.sql_type, self._zone)
        return literal(text) if self.sql_type == "VARCHAR" else f"{literal(text)}::{self.sql_type}"


@dataclass(frozen=True, slots=True)
class Derived:
    """A column that is computed from those before it."""

    name: str
    sql: str
    sql_type: str
    is_required: bool

    @property
    def typed(self) -> str:
        return f"({syntax.bare(self.sql)})::{self.sql_type}"

    @property
    def attempt(self) -> str:
        """The value in a list, or NULL if computing it fails, so that a NULL value is no failure."""
        return f"try([{self.typed}])"

    @property
    def is_bad(self) -> str:
        """Whether the column, computed with `try`, failed or lacks a value that is required."""
        is_null = f"{ident(self.name)} IS NULL"
        return is_null if self.is_required else f"CASE WHEN {is_null} THEN {self.attempt} IS NULL END"


def with_columns(select: str, columns: Sequence[str]) -> str:
    """Return a SELECT of all that `select` has, and these columns, which may refer to it."""
    return f"SELECT {', '.join(['*', *columns])} FROM ({select})"


def with_texts(select: str, cells: Sequence[Cell]) -> str:
    """Return a SELECT of all that `select` has, and each cell's `text`, cleaned for a repair."""
    return with_columns(select, [f"{cell.cleaned(True)} AS {cell.text}" for cell in cells])


def plain_value(text: str, sql_type: str) -> str:
    """Return SQL for the value if it is spelled as programs write it, or else NULL."""
    if sql_type == "JSON":
        return f"CASE WHEN json_valid({text}) THEN ({text})::JSON END"
    if sql_type == "BOOLEAN":
        return numbers.plain_bool(text)
    return (times.plain_time if sql_type in times.TIME_TYPES else numbers.plain_number)(text, sql_type)


def a_type(name: str) -> Reason:
    """Return a contract type as it reads within a sentence: `an int`, `a date`."""
    code = {"int": GateCode.AN_INT, "json": GateCode.A_JSON_VALUE}.get(name, GateCode.A_TYPE)
    return Reason.of(code, type=name)
