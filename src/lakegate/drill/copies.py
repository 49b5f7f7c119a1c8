"""A copy of a delivery, as SQL over its specimen, and edits to its cells."""

from dataclasses import dataclass, replace
from pathlib import Path

from lakegate.drill.specimen import MALFORMED, Column, Specimen
from lakegate.engine import Session, literal
from lakegate.readers import Field


@dataclass(frozen=True)
class Copy:
    rows: str
    """A FROM item like the specimen's."""
    fields: tuple[Field, ...]
    description: str = ""
    column: Column | None = None
    """The one that a check would have to watch."""

    @classmethod
    def of(cls, specimen: Specimen, description: str = "", column: Column | None = None) -> "Copy":
        return cls(specimen.rows, specimen.fields, description, column)

    def setting(
        self, column: Column, rows: str, text: str, kind: str | None = None, stored_as: str | None = None
    ) -> "Copy":
        """With a column's cells replaced in the rows that a predicate picks. `stored_as` is for Parquet."""
        assert column.cell
        field, kind = self.fields[column.position], kind or column.cell.kind
        if column.path:
            patch = f"{as_json(text, kind)}::JSON"
            for key in reversed(column.path):
                patch = f"json_object({literal(key)}, {patch})"
            text, kind = f"json_merge_patch({field.text}, {patch})::VARCHAR", "'json'"
        fields = list(self.fields)
        fields[column.position] = edited(field, rows, text, kind, stored_as)
        return replace(self, fields=tuple(fields))

    def records(self, session: Session, record: str, framed: str) -> Path:
        """A file of each row's `record`, set in `framed`: SQL over `record` and its `number`, from 1."""
        path = session.scratch_path()
        records = f"""
            SELECT coalesce({MALFORMED}, {record}) AS record, row_number() OVER (ORDER BY _line) AS number
            FROM {self.rows}"""
        text = f"SELECT encode({framed}) FROM ({records}) ORDER BY number"
        session.rows(f"COPY ({text}) TO {literal(str(path))} (FORMAT blob)")
        return path


def edited(field: Field, rows: str, text: str, kind: str, stored_as: str | None = None) -> Field:
    def either(new: str, old: str) -> str:
        return f"(CASE WHEN {rows} THEN {new} ELSE {old} END)"

    native = field.native
    if native:
        stored_as = stored_as or native[1]
        native = (either(f"try_cast({text} AS {stored_as})", f"{native[0]}::{stored_as}"), stored_as)
    return Field(field.header, either(text, field.text), either(kind, field.kind), native=native)


def as_json(text: str, kind: str) -> str:
    return (
        f"coalesce(if({kind} = 'text' OR NOT json_valid({text}), to_json({text})::VARCHAR, {text}), 'null')"
    )
