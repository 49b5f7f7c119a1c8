"""Settling the values that two of a column's `formats` read differently, by the column's other values."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from lakegate.engine import Session
from lakegate.gate.cells import Cell
from lakegate.gate.evidence import Spellings
from lakegate.readers import FAULT
from lakegate.readers.times import ISO, with_rival_iso
from lakegate.units import Quoted, Reason
from lakegate.units.wording import ValueCode

FORMATS = "formats"
"""In `detected`: the formats that each column was read by. It is there even if no column has any, since its
absence marks a delivery that was published when the first format to fit a value won."""
_FIRST_THAT_FITS = "first that fits"


@dataclass(frozen=True, slots=True)
class _Example:
    """One value, standing for all that the same formats fit and agree on."""

    text: str
    readings: dict[str, str]
    """By each format that fits it."""

    def is_disputed(self, formats: Collection[str]) -> bool:
        return len({reading for name, reading in self.readings.items() if name in formats}) > 1

    def first_reading(self, formats: Sequence[str]) -> str | None:
        return next((self.readings[name] for name in (*formats, ISO) if name in self.readings), None)


def settle_formats(
    session: Session, cells: Sequence[Cell], recorded: Mapping[str, Any]
) -> tuple[list[Cell], Spellings]:
    """Return the cells, each narrowed to the formats that its values use, and what was found or left open."""
    found = Spellings(detected={FORMATS: {}})
    settled = []
    for cell in cells:
        if cell.is_parsed and cell.formats:
            earlier = recorded.get(FORMATS, {}).get(cell.binding.name, ())
            is_older = bool(recorded) and FORMATS not in recorded
            settled.append(_settle(session, cell, _FIRST_THAT_FITS if is_older else earlier, found))
        else:
            settled.append(cell)
    return settled, found


def _settle(session: Session, cell: Cell, earlier: Sequence[str], found: Spellings) -> Cell:
    """`earlier` is what was recorded of the column when its delivery was published."""
    candidates = with_rival_iso(sorted(set(cell.formats)))
    examples = _examples(session, cell, candidates) if len(candidates) > 1 else []
    in_use = _in_use(examples) or candidates
    if earlier == _FIRST_THAT_FITS:
        if changed := _read_otherwise(examples, cell.formats, in_use):
            found.note(FORMATS, cell, _FIRST_THAT_FITS)
            found.warnings.append(_dispute(ValueCode.FIRST_FORMAT_KEPT, cell, changed, candidates))
            return cell
    elif _disputed(examples, in_use):
        in_use = _without_newcomers(examples, in_use, earlier)
    found.note(FORMATS, cell, in_use)
    declared = tuple(name for name in in_use if name != ISO)
    if not (disputed := _disputed(examples, in_use)):
        return replace(cell, formats_in_use=declared)
    found.doubts.append(_dispute(ValueCode.FORMATS_DISAGREE, cell, disputed, in_use))
    return replace(cell, formats_in_use=declared, rivals=tuple(in_use))


def _examples(session: Session, cell: Cell, formats: Sequence[str]) -> list[_Example]:
    """Return a value for each way in which the formats fit and agree, over the well-formed records."""
    rows = session.rows(f"""
        SELECT min(text), arg_min(readings, text)::VARCHAR[] FROM (
            SELECT text, [{", ".join(cell.readings("text", formats))}] AS readings
            FROM (SELECT DISTINCT {cell.cleaned(True)} AS text FROM ({cell.source.rows})
                  WHERE {FAULT} IS NULL AND {cell.takes_formats}))
        GROUP BY list_transform(readings, lambda one: if(one IS NULL, 0, list_position(readings, one)))
        ORDER BY 1""")
    return [
        _Example(text, {name: reading for name, reading in zip(formats, readings, strict=True) if reading})
        for text, readings in rows
        if text is not None and any(readings)
    ]


def _in_use(examples: Sequence[_Example]) -> list[str]:
    """Return the formats that may be in use: those that fit a value which no fewer formats account for."""
    fits = [set(example.readings) for example in examples]
    in_use = {name for names in fits if not any(other < names for other in fits) for name in names}
    # No setting could rule ISO out, so a declared format outranks it unless some value can only be ISO.
    return sorted(in_use if {ISO} in fits else in_use - {ISO})


def _without_newcomers(
    examples: Sequence[_Example], in_use: Sequence[str], earlier: Collection[str]
) -> list[str]:
    """Return the formats in use, less those declared since publication that no value needs."""
    unread = (example for example in examples if example.readings.keys().isdisjoint({*earlier} & {*in_use}))
    needed = {name for example in unread for name in example.readings}
    return [name for name in in_use if name in earlier or name in needed]


def _disputed(examples: Sequence[_Example], formats: Collection[str]) -> _Example | None:
    return next((example for example in examples if example.is_disputed(formats)), None)


def _read_otherwise(
    examples: Sequence[_Example], declared: Sequence[str], in_use: Sequence[str]
) -> _Example | None:
    """Return a value that the formats in use do not read as the first declared one that fits it does."""
    differing = (one for one in examples if one.first_reading(declared) != one.first_reading(in_use))
    return _disputed(examples, in_use) or next(differing, None)


def _dispute(code: ValueCode, cell: Cell, example: _Example, formats: Collection[str]) -> Reason:
    format_by_reading = {reading: name for name, reading in example.readings.items() if name in formats}
    readings = tuple(
        Reason.of(ValueCode.READ_BY_FORMAT, reading=Quoted(reading), format=name)
        for reading, name in format_by_reading.items()
    )
    return Reason.of(code, cell.binding.name, example=Quoted(example.text), readings=readings)
