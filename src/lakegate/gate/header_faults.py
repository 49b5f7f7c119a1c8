"""What is wrong with a file's header, and the setting that would mend it."""

from lakegate.errors import nearest
from lakegate.gate.bindings import ColumnMapping
from lakegate.project import Feed
from lakegate.readers import is_figures, snake_case
from lakegate.readers.headers import figure_places
from lakegate.units import Quoted, Reason
from lakegate.units.hidden import HIDDEN
from lakegate.units.wording import FileCode, GateCode
from lakegate.units.wording.templates import MOST_LISTED


def header_faults(feed: Feed, mapping: ColumnMapping, only_deletes: bool) -> list[Reason]:
    """Return each reason for which the header holds its batch."""
    undeclared = undeclared_headers(feed, mapping)
    absent = [binding.name for binding in mapping.declared if binding.field is None and binding.is_required]
    faults = [
        Reason.of(GateCode.REQUIRED_COLUMN_ABSENT, name, hint=_alias_hint(name, undeclared))
        for name in ([] if only_deletes else absent[:MOST_LISTED])
    ]
    if _lacks_every_column(mapping):
        hint = Reason.of(
            GateCode.SUGGEST_HEADER_SETTINGS, headers=tuple(Quoted(header[:40]) for header in undeclared)
        )
        faults = [
            Reason.of(GateCode.NO_DECLARED_COLUMN, hint=hint if undeclared else None),
            *faults[: not (figure_places(undeclared) or HIDDEN in undeclared)],
        ]
    if _looks_like_record(feed, mapping):
        faults.append(Reason.of(GateCode.HEADER_LOOKS_LIKE_RECORD, header=undeclared[0]))
    for name, rivals in mapping.contested.items():
        others = tuple(rival for rival in rivals if rival != name)
        faults.append(Reason.of(GateCode.COLUMN_CONTESTED, name, count=len(rivals), others=others))
    faults += [
        Reason.of(FileCode.XML_ELEMENT_REPEATS, name, path=path) for name, path in mapping.in_repeated.items()
    ]
    if undeclared and feed.new_columns == "hold":
        faults.append(Reason.of(GateCode.UNDECLARED_COLUMNS, headers=undeclared))
    return faults


def undeclared_headers(feed: Feed, mapping: ColumnMapping) -> tuple[str, ...]:
    """Return the headers that match no column, as cells' values if the row may be a record."""
    if mapping.masked.hides_headers:  # Nothing of the row is left to keep out of the catalog.
        return tuple(dict.fromkeys(mapping.undeclared))
    is_doubted = _lacks_every_column(mapping) or _looks_like_record(feed, mapping)
    return tuple(map(Quoted, mapping.undeclared) if is_doubted else mapping.undeclared)


def _lacks_every_column(mapping: ColumnMapping) -> bool:
    return bool(mapping.declared) and len(mapping.absent) == len(mapping.declared)


def _looks_like_record(feed: Feed, mapping: ColumnMapping) -> bool:
    return not (mapping.declared or feed.read.header_row) and is_figures(mapping.undeclared)


def _alias_hint(name: str, undeclared: tuple[str, ...]) -> Reason | None:
    """Suggest the undeclared headers that most resemble an absent column, if there are any."""
    headers = {snake_case(header): header for header in undeclared if header != HIDDEN}
    aliases = (
        nearest(name.lower(), headers)
        or [alias for alias in headers if name.lower() in alias]
        or list(headers)
    )
    if len(aliases) == 1:
        header = headers[aliases[0]]
        alias = Quoted(aliases[0]) if isinstance(header, Quoted) else aliases[0]
        return Reason.of(GateCode.SUGGEST_ALIAS, name, header=header, alias=alias)
    candidates = tuple(headers[alias] for alias in aliases)
    return Reason.of(GateCode.SUGGEST_ALIASES, name, headers=candidates) if candidates else None
