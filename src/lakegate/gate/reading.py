"""Opening and typing every file of a batch's parts."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from lakegate.checks.masks import Masks
from lakegate.engine import Session, literal
from lakegate.gate.amendments import amended
from lakegate.gate.bindings import ColumnMapping
from lakegate.gate.cells import Cell, Derived
from lakegate.gate.columns import match
from lakegate.gate.contract import declared_schema, derived_schema, origin_schema
from lakegate.gate.deletions import Deletions
from lakegate.gate.files import Files, LoadedFile, Part, numbered
from lakegate.gate.load import Stack, load
from lakegate.gate.masked_fields import misplaced_cells
from lakegate.gate.plain_pass import PlainPass
from lakegate.gate.typed_rows import TypedRows
from lakegate.gate.undeclared import share_added
from lakegate.project import Feed, Limits
from lakegate.readers import Request, Source, Unreadable, naming, open_sources, reading
from lakegate.units import Reason, Schema
from lakegate.units.wording import FileCode, GateCode


class _Opened(NamedTuple):
    part: int
    source: Source
    mapping: ColumnMapping


@dataclass
class ReadBatch:
    rows: TypedRows
    parts: list[Files]
    faults: dict[int, Reason] = field(default_factory=dict)
    """Why parts cannot be read, by their index. If there are any, the rows mean nothing."""


@dataclass(frozen=True)
class BatchReader:
    session: Session
    feed: Feed
    limits: Limits
    pinned: Schema
    origin: dict[str, str]
    """`_as_of` and `_sender`, as text."""

    def read(self, parts: Sequence[Part], as_published: Collection[int] = ()) -> ReadBatch:
        """Type each file by itself. In the parts at `as_published`, no new control line is looked for."""
        faults: dict[int, Reason] = {}
        opened: list[_Opened] = []
        for index, part in enumerate(parts):
            request = replace(
                Request.of(self.feed, self.limits, part.recorded),
                allow_empty=self.feed.allow_empty or len(parts) > 1 or bool(part.rewritten),
                control=None if index in as_published else self.feed.control,
            )
            with _noting_fault(faults, index):
                opened += [_Opened(index, *found) for found in self._open(part, request)]
        mappings = share_added([file.mapping for file in opened])
        added = mappings[0].added_schema if mappings else ()
        schema = declared_schema(self.feed) + derived_schema(self.session, self.feed) + added
        rows = TypedRows(self.session, schema, Masks.of(self.feed))
        batch = ReadBatch(rows, [Files([]) for _ in parts], faults)
        if fault := self._schema_fault(schema, added):
            batch.faults = faults or dict.fromkeys(range(len(parts)), fault)
            return batch
        stack = Stack(batch.rows)
        for number, (file, mapping) in enumerate(zip(opened, mappings, strict=True)):
            source, part = numbered(file.source, number), parts[file.part]
            with _noting_fault(faults, file.part), naming(source.member_name, source.sheet), reading():
                plain_pass = self._plain_pass(part, source, mapping, schema)
                loaded = load(batch.rows, plain_pass, Deletions.of(self.feed))
                batch.parts[file.part].files.append(LoadedFile(number, part, source, mapping, loaded))
                if len(opened) > 1:
                    stack.add(loaded)
        stack.close()
        return batch

    def _open(self, part: Part, request: Request) -> Iterator[tuple[Source, ColumnMapping]]:
        for source in open_sources(self.session, self.session.storage.fetch(part.stored), request):
            with naming(source.member_name, source.sheet), reading():
                if self.feed.masked and (doubt := misplaced_cells(source)):
                    raise Unreadable.of(GateCode.MASK_NEEDS_SURE_CELLS, doubt=doubt)
                source = amended(self.session, source, part.amendments)
                mapping = match(self.session, source, self.feed, self.pinned)
            yield source, mapping

    def _schema_fault(self, schema: Schema, added: Schema) -> Reason | None:
        if len(added) > self.limits.columns:
            return Reason.of(FileCode.FILE_TOO_WIDE, count=len(added), limit=self.limits.columns)
        return None if schema else Reason(GateCode.NO_COLUMN_AT_ALL)

    def _plain_pass(self, part: Part, source: Source, mapping: ColumnMapping, schema: Schema) -> PlainPass:
        feed, types = self.feed, dict(schema)
        place = {"_file": part.name, "_member": source.member_name, "_sheet": source.detected.get("sheet")}
        origin = self.origin | place
        return PlainPass(
            source,
            [
                Cell(index, binding, source, feed.read)
                for index, binding in enumerate(mapping.declared + mapping.added)
            ],
            [Derived(name, sql, types[name], feed.is_required(name)) for name, sql in feed.derive.items()],
            ", ".join(f"{literal(origin[name])}::{kind} AS {name}" for name, kind in origin_schema(feed)),
            schema,
        )


@contextmanager
def _noting_fault(faults: dict[int, Reason], part: int) -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        faults.setdefault(part, error.reason)
