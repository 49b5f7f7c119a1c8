"""A delivery's fields, each bound to the column that it feeds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from lakegate.gate.masked_fields import MaskedFields
from lakegate.project import Column
from lakegate.readers import Field
from lakegate.units import Schema


@dataclass(frozen=True, slots=True)
class Binding:
    name: str
    column: Column
    field: Field | None
    is_required: bool = False
    kinds: frozenset[str] = frozenset()
    """For an undeclared column that is not pinned: the kinds of value that gave it its type."""


@dataclass
class ColumnMapping:
    declared: list[Binding] = field(default_factory=list)
    added: list[Binding] = field(default_factory=list)
    undeclared: list[str] = field(default_factory=list)
    aliased: dict[str, str] = field(default_factory=dict)
    """Each column that was found through an alias, and its header."""
    respelled: dict[str, str] = field(default_factory=dict)
    """Each column whose header differs in case, spacing or punctuation, and that header."""
    contested: dict[str, list[str]] = field(default_factory=dict)
    """Each column that differing fields have an equal claim to, and the names that tell them apart."""
    in_repeated: dict[str, str] = field(default_factory=dict)
    """Each column whose alias leads into an XML element that a record has several of, and that element."""
    qualifiers: dict[str, str] = field(default_factory=dict)
    """By column, its header's signs; or if only case or punctuation tells that from another, all of it."""
    masked: MaskedFields = field(default_factory=MaskedFields)

    @property
    def exactly_aliased(self) -> list[str]:
        return [
            binding.name
            for binding in self.declared
            if binding.field and binding.field.header.strip() in binding.column.aliases
        ]

    @property
    def added_schema(self) -> Schema:
        return tuple((binding.name, binding.column.sql_type) for binding in self.added)

    @property
    def absent(self) -> list[str]:
        return [binding.name for binding in self.declared if binding.field is None]


def merged_field(fields: Sequence[Field]) -> Field:
    """Return one field that takes each record's value from the first of `fields` that has one."""

    def first(part: str) -> str:
        cases = (f"WHEN {sent.text} IS NOT NULL THEN {getattr(sent, part) or 'NULL'}" for sent in fields)
        return f"(CASE {' '.join(cases)} END)"

    if len(fields) == 1:
        return fields[0]
    repeats = [sent.repeats_key for sent in fields if sent.repeats_key]
    return replace(
        fields[0],
        text=first("text"),
        kind=first("kind"),
        json=fields[0].json and first("json"),
        shown=fields[0].shown and first("shown"),
        native=None,
        is_uncalculated=first("is_uncalculated") if any(sent.is_uncalculated for sent in fields) else None,
        repeats_key=f"({' OR '.join(repeats)})" if repeats else None,
    )
