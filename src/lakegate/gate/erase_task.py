"""Erasure as a task: one stored file in; a copy without the erased records out."""

import codecs
import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from lakegate.engine import Session
from lakegate.gate.amendments import amended, part_read
from lakegate.gate.columns import match
from lakegate.gate.erased_lines import erased_lines, lines_with
from lakegate.gate.task import GateTask
from lakegate.gate.typed_rows import drop_quarantined
from lakegate.project import ReadOptions
from lakegate.readers import FAULT, Request, Source, Unreadable, match_key, open_sources, reading
from lakegate.readers.compression import unpack
from lakegate.readers.files import first_bytes, scratch_file
from lakegate.readers.formats import binary_format
from lakegate.readers.kept_records import KEPT_SUFFIX, write_records
from lakegate.readers.text import as_utf8
from lakegate.units import DataFile, Digests
from lakegate.units.deliveries import Rewritten
from lakegate.units.erasures import ErasedValues

Form = Literal["in place", "as JSON Lines", "emptied"]
NoCopy = Literal["nothing to erase", "cannot be searched"]
Place = tuple[str | None, str | None]
"""A member, and the sheet, element or list within which lines are numbered."""

_LINE_END = re.compile(r"\r\n|\r|\n")


class SearchedBatch(NamedTuple):
    """One batch that is read from the file."""

    gate: GateTask
    """With that one part."""
    by_column: Mapping[str, ErasedValues]
    """Empty for a feed that merely shares the file."""
    table_columns: tuple[str, ...]


@dataclass(frozen=True)
class Copy:
    """What a batch has in place of its file."""

    file: DataFile
    form: Form
    records: int
    """How many it has lost."""
    before: Rewritten | None = None
    """What is to be known of the whole file, if it could be read."""
    amendments: tuple[DataFile, ...] = ()


@dataclass(frozen=True)
class EraseTask:
    batches: tuple[SearchedBatch, ...]

    def run(self, session: Session) -> tuple[Copy, ...] | NoCopy:
        """Return a copy for each batch, or why none is made."""
        path = session.storage.fetch(self.batches[0].gate.parts[0].stored)
        opened = [_open(session, path, batch.gate) for batch in self.batches]
        erased: dict[Place, set[int]] = {}
        for batch, sources in zip(self.batches, opened, strict=True):
            has_no_records = sources is None or any(_is_misread(session, its, batch) for its in sources)
            if has_no_records and batch.by_column:
                copy = self._unreadable(session, path, batch)
                if isinstance(copy, Copy):
                    return (copy,) * len(self.batches)
                if copy == "cannot be searched":
                    return copy
            for source in sources or () if batch.by_column else ():
                erased.setdefault(_place(source), set()).update(_find(session, source, batch))
        if not any(erased.values()):
            return "nothing to erase"
        in_place = self._in_place(session, path, opened, erased)
        return tuple(
            self._copy(session, batch.gate, sources, erased, in_place)
            for batch, sources in zip(self.batches, opened, strict=True)
        )

    def _in_place(
        self,
        session: Session,
        path: Path,
        opened: Sequence[list[Source] | None],
        erased: Mapping[Place, set[int]],
    ) -> DataFile | None:
        """Blank the records' lines, so the others keep their numbers. It must read back as it should."""
        sources = [source for its in opened for source in its or ()]
        is_lines = all(source.has_lines and not source.member for source in sources)
        if path.suffix == KEPT_SUFFIX or not is_lines:
            return None
        blank = {
            line + offset
            for source in sources
            for line, record in session.rows(
                f"FROM ({source.records}) WHERE _line IN ({_listed(erased, source)})"
            )
            for offset in range(len(_LINE_END.split((record or "").rstrip("\r\n"))))
        }
        with suppress(UnicodeError):
            text = unpack(session, path, _request(self.batches[0].gate))[0]
            copy, _ = _blanked(session, text, sources[0].detected["encoding"], lambda line, _: line in blank)
            for batch, its in zip(self.batches, opened, strict=True):
                if not its:
                    continue
                [before] = its
                after = _open(session, copy, batch.gate, before.detected)
                expected = _checksum(session, before, _listed(erased, before))
                if not after or _checksum(session, after[0], "NULL") != expected:
                    return None
            return self._store(session, copy)
        return None

    def _copy(
        self,
        session: Session,
        gate: GateTask,
        sources: list[Source] | None,
        erased: Mapping[Place, set[int]],
        in_place: DataFile | None,
    ) -> Copy:
        kept = [(source, _listed(erased, source)) for source in sources or ()]
        count = sum(
            session.row(f"SELECT count(*) FROM ({source.rows}) WHERE _line IN ({lines})")[0]
            for source, lines in kept
        )
        amendments = tuple(self._amendment(session, file, erased) for file in gate.parts[0].amendments)
        if not (file := in_place):
            with scratch_file(session) as (path, target):
                if sources:
                    write_records(session, kept, target)
            file = self._store(session, path, KEPT_SUFFIX if sources else "")
        form: Form = "in place" if in_place else "as JSON Lines" if sources else "emptied"
        return Copy(file, form, count, _check_whole_file(session, gate), amendments)

    def _amendment(self, session: Session, file: DataFile, erased: Mapping[Place, set[int]]) -> DataFile:
        def is_erased(change: dict[str, object]) -> bool:
            places = (
                place
                for place in erased
                if place[0] == change["member"] and change["part"] in (None, place[1])
            )
            return any(change["line"] in erased[place] for place in places)

        with scratch_file(session) as (path, target), session.storage.fetch(file).open("rb") as lines:
            target.writelines(line for line in lines if not is_erased(json.loads(line)))
        return self._store(session, path)

    def _unreadable(self, session: Session, path: Path, batch: SearchedBatch) -> Copy | NoCopy:
        """With no records to go by, a text loses each line with a value, and any other file all it has."""
        request = replace(_request(batch.gate), options=ReadOptions(encoding=batch.gate.feed.read.encoding))
        wanted = batch.by_column.values()
        with suppress(Unreadable, UnicodeError):
            text = unpack(session, path, request)[0]
            if not binary_format(first_bytes(text, 512), request):
                encoding = _encoding(session, text, request)
                copy, count = _blanked(
                    session, text, encoding, lambda _, line: any(values.are_in(line) for values in wanted)
                )
                return Copy(self._store(session, copy), "in place", count) if count else "nothing to erase"
        for options in (ReadOptions(member="*", sheet="*"), ReadOptions(sheet="*"), ReadOptions()):
            with suppress(Unreadable), reading():
                sources = open_sources(session, path, replace(request, options=options))
                cells = [(source, [field.text for field in source.fields]) for source in sources]
                count = sum(len(lines_with(session, *pair, values)) for pair in cells for values in wanted)
                with scratch_file(session) as (empty, _):
                    return (
                        Copy(self._store(session, empty), "emptied", count) if count else "nothing to erase"
                    )
        return "cannot be searched" if path.stat().st_size else "nothing to erase"

    def _store(self, session: Session, path: Path, suffix: str = "") -> DataFile:
        with path.open("rb") as stream:
            return session.storage.receive(stream, f"raw/{self.batches[0].gate.feed_name}", suffix)


def _request(gate: GateTask, detected: Mapping[str, object] | None = None) -> Request:
    return replace(Request.of(gate.feed, gate.limits, detected or gate.parts[0].recorded), allow_empty=True)


def _open(
    session: Session, path: Path, gate: GateTask, detected: Mapping[str, object] | None = None
) -> list[Source] | None:
    with suppress(Unreadable), reading():
        sources = open_sources(session, path, _request(gate, detected))
        for source in sources:
            session.row(f"SELECT count(*) FROM ({source.rows})")
        return sources
    return None


def _find(session: Session, sent: Source, batch: SearchedBatch) -> set[int]:
    """A record counts if it had the value when it was sent, or after any amendment."""
    gate, amendments = batch.gate, batch.gate.parts[0].amendments
    lines: set[int] = set()
    for count in range(len(amendments) + 1):
        source = amended(session, sent, amendments[:count])
        mapping = match(session, source, gate.feed, gate.pinned)
        lines |= erased_lines(session, source, mapping, gate.feed, batch.by_column, batch.table_columns)
    return lines


def _is_misread(session: Session, source: Source, batch: SearchedBatch) -> bool:
    """Whether a line with a value has been taken for the header, or for part of another record's cell."""
    if source.member or source.detected["format"] != "csv":
        return False
    headers = [field.header for field in source.fields]
    known = {*map(match_key, batch.table_columns)}
    lines = headers if known.isdisjoint(map(match_key, headers)) else []
    spanning = session.rows(f"SELECT _record FROM ({source.records}) WHERE contains(_record, chr(10))")
    swallowed = (line for (record,) in spanning for line in _LINE_END.split(record)[1:])
    separators = max(len(headers) - 1, 1)
    lines += [line for line in swallowed if line.count(source.detected["delimiter"]) >= separators]
    return any(values.are_in(line) for line in lines for values in batch.by_column.values())


def _check_whole_file(session: Session, gate: GateTask) -> Rewritten:
    """Compare the sender's figures while the file is whole, and note what a sidecar yet to come may give."""
    control, [part] = gate.feed.control, gate.parts
    if part.rewritten or not control:
        return part.rewritten or Rewritten(0)
    drop_quarantined(session)
    result = gate.check_control(gate.reader(session).read(gate.parts)).get(0)
    is_awaited = control.sidecar and not part.sidecar
    return Rewritten(
        0,
        result and replace(result, reason=result.reason.without_values(), sample=()),
        Digests.of(part.stored, session.storage.fetch(part.stored)) if is_awaited else None,
    )


def _place(source: Source) -> Place:
    return source.member_name, source.sheet or part_read(source.detected)


def _listed(erased: Mapping[Place, set[int]], source: Source) -> str:
    return f"SELECT unnest({sorted(erased.get(_place(source), ()))}::BIGINT[])"


def _checksum(session: Session, source: Source, without: str) -> object:
    """Return a checksum of a source's records, less those on some lines."""
    cells = ", ".join(["_line", f"{FAULT} IS NULL", *(field.text for field in source.fields)])
    rows = f"({source.rows}) WHERE coalesce(_line NOT IN ({without}), true)"
    return session.row(f"SELECT count(*), sum(hash({cells})) FROM {rows}")


def _encoding(session: Session, path: Path, request: Request) -> str:
    with suppress(Unreadable):
        return as_utf8(session, path, request).encoding
    return "utf-8"


def _blanked(
    session: Session, path: Path, encoding: str, is_erased: Callable[[int, str], bool]
) -> tuple[Path, int]:
    """Return a copy of a text in which the erased lines are blank, and how many they are."""
    errors = (
        "surrogatepass"
        if codecs.lookup(encoding).name.startswith(("utf-16", "utf-32"))
        else "surrogateescape"
    )
    encoder, count = codecs.getincrementalencoder(encoding)(errors), 0
    with (
        path.open(encoding=encoding, errors=errors, newline="") as lines,
        scratch_file(session) as (copy, target),
    ):
        for number, line in enumerate(lines, 1):
            is_blank = is_erased(number, line)
            count += is_blank
            target.write(encoder.encode(line[len(line.rstrip("\r\n")) :] if is_blank else line))
    return copy, count
