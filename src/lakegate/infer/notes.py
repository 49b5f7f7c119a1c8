"""What the user must know of how the files were read: what is lost, and what was chosen."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from lakegate.errors import abridged, counted
from lakegate.infer.dialects import DraftedDialect
from lakegate.infer.folders import Folder
from lakegate.infer.kinds import Kind
from lakegate.infer.samples import Sample
from lakegate.infer.survey import Survey, SurveyedFile
from lakegate.infer.types import Guess
from lakegate.project import ReadOptions
from lakegate.units.wording import TextCode

_MOST_NAMED = 3
_PACKED = 8
_NO_HEADER = (
    "the first row reads as a record, so there is taken to be no header. Name the columns; "
    "if it is a header, set `read.header_row` instead"
)
_HEADER_DOUBTED = (
    "every column holds words, so only its place shows the header to be one. "
    "If it is a record, set `read.header: false`"
)
_MAY_BE_RECORD = "line {} has figures, yet is taken for a header. If it is a record, set `read.header: false`"
_MAY_BE_HEADER = (
    "line {0} is taken for a record, though it has words where others have figures. "
    "If it is the header, or part of it, set `read.header_row`"
)
_ONE_COLUMN = (
    "it is read as one column. If its fields have fixed width, set `read.format: fixed` and each column's "
    "`at`; if a mark divides them, set `read.delimiter`"
)
_CHOICES = {
    "format": "its columns are aligned with spaces, and read as fixed width. Check that each `at` has room",
    "only": "only the lines that match `{}` are read. Give any other record type a feed of its own",
    "leading_zeros": "numbers keep the leading zeros that the sheet shows, by `read.leading_zeros`",
    "merged_cells": "a cell merged over several records fills them all, by `read.merged_cells`",
}


def reading_notes(survey: Survey) -> Iterator[str]:
    yield from _losses(survey, "", has_header_row=False)
    yield from (f"{name}: {note}." for name, note in _layout_notes(survey))
    if warning := survey.encoding_warning:
        name = next(file.path.name for file in survey.files if warning in file.source.warnings)
        encoding, word = warning.figures["encoding"], warning.figures["word"]
        yield f"The encoding of {name} was guessed to be {encoding}, which gives `{word}`. {_advice(survey)}"
    key = survey.reading.chosen_records
    if key and (wrapped := [file for file in survey.files if file.source.detected.get("records") == key]):
        yield f"The records of {wrapped[0].path.name} were taken from `{key}`; the rest of it is left out."


def type_notes(feed: str, guesses: Mapping[str, Guess]) -> Iterator[str]:
    for name, guess in guesses.items():
        if guess.is_announced:
            yield f"{feed}: {name} is drafted as {guess.type}: {guess.remark}."


def sender_notes(feed: str, dialects: Mapping[str, DraftedDialect]) -> Iterator[str]:
    """Yield each note once, with the senders that it applies to."""
    senders: dict[str, list[str]] = {}
    words: dict[object, object] = {}
    for name, dialect in dialects.items():
        survey, notes = dialect.survey, [*dialect.notes]
        notes += [note for _, note in _layout_notes(survey)]
        yield from _losses(survey, f"{name}/", "header_row" in dialect.read)
        if warning := survey.encoding_warning:
            encoding = warning.figures["encoding"]
            word = words.setdefault(encoding, warning.figures["word"])
            notes.append(
                f"the encoding was guessed to be {encoding}, which gives `{word}`. {_advice(survey)}"
            )
        if survey.reading.chosen_records:
            notes.append(
                f"the records were taken from `{survey.reading.chosen_records}`; the rest is left out"
            )
        for note in notes:
            senders.setdefault(note.rstrip("."), []).append(name)
    for note, names in senders.items():
        yield f"{feed}, from {abridged(names, _MOST_NAMED)}: {note}."


def stranger_notes(kinds: Sequence[Kind], samples: Sequence[Sample]) -> Iterator[str]:
    """Yield a note for each folder that lies among senders' folders and was not taken for one."""
    senders = {sample.series.folder[: kind.level + 1] for kind in kinds for sample in kind.samples}
    inboxes = {folder[:-1] for folder in senders}
    is_readable: dict[Folder, bool] = {}
    for sample, inbox in product(samples, inboxes):
        folder = sample.series.folder[: len(inbox) + 1]
        if folder[:-1] == inbox and folder not in senders:
            is_readable[folder] = is_readable.get(folder, False) or bool(sample.columns)
    for folder in sorted(is_readable.keys() - inboxes):
        yield (
            f"The columns in {folder[-1]}/ match none of the senders beside it, so it is a feed of its own. "
            "If it is a sender, move it to `senders` and give its `aliases`."
            if is_readable[folder]
            else f"No file in {folder[-1]}/ could be read. "
            "If it is a sender, add it to `senders`, with its `read`."
        )


def _losses(survey: Survey, folder: str, has_header_row: bool) -> Iterator[str]:
    for path, reason in survey.unreadable.items():
        yield f"{folder}{path.name} was not read: {reason}."
    for file in survey.files:
        above = file.lines_above_header
        if above and not has_header_row:
            yield (
                f"{folder}{file.path.name} has {counted(len(above), 'full row')} above its header, "
                "which a run will quarantine. "
                f"To skip titles, set `read.header_row: {file.source.detected['header_row']}`."
            )
        if malformed := file.malformed - len(above) - file.source.totals:
            records = counted(malformed, "malformed record")
            yield f"{folder}{file.path.name} has {records}, which a run will quarantine."


def _layout_notes(survey: Survey) -> Iterator[tuple[str, str]]:
    """Yield what was chosen or is in doubt, each after the name of the first file that it concerns."""
    if not survey.files:
        return
    read, first = survey.reading.read, survey.files[0]
    chosen = []
    if read.get("header") is False or (read.get("format") == "fixed" and "header_row" not in read):
        chosen.append(_NO_HEADER)
        if first.layout.titles and not {"only", "totals"} & read.keys():
            chosen.append(
                f"line {min(first.layout.titles)} seems no record. Set `read.comment` or `read.only`"
            )
    elif all(
        file.layout.is_doubted and (file is first or file.names != first.names) for file in survey.files
    ):
        chosen.append(_HEADER_DOUBTED)
    elif line := first.layout.doubted_line:
        chosen.append((_MAY_BE_RECORD if first.layout.header == (line,) else _MAY_BE_HEADER).format(line))
    if _is_one_packed_column(first):
        chosen.append(_ONE_COLUMN)
    chosen += [words.format(read[name]) for name, words in _CHOICES.items() if name in read]
    if len(rows := ReadOptions(header_row=read.get("header_row")).header_rows) > 1:
        chosen.append(f"lines {', '.join(map(str, rows))} are joined into one header, by `read.header_row`")
    if sheets := [
        file.source.sheet for file in survey.files if file.path == first.path and file.source.sheet
    ]:
        chosen.append(
            f"the sheets {', '.join(sheets)} have one header and are read as one table, by `read.sheet`"
        )
    yield from ((first.path.name, note) for note in chosen)
    said: dict[object, tuple[str, str]] = {}
    for file in survey.files:
        source = file.source
        warnings = (one for one in source.warnings if one.code is not TextCode.ENCODING_GUESSED)
        for reason in (*source.doubts, *warnings, *(one for sent in source.fields for one in sent.warnings)):
            said.setdefault((reason.code, reason.column), (file.path.name, str(reason)))
    yield from said.values()


def _is_one_packed_column(file: SurveyedFile) -> bool:
    """Whether a file's only column has long values that are of one length, or have runs of spaces."""
    texts = [row[0] or "" for row in file.first_rows]
    is_text = len(file.names) == 1 and file.source.detected["format"] == "csv" and len(texts) > 1
    is_text &= not any(re.match(r"\d+[-/.]\d+[-/.]\d+\b|[-\d.,]{,19}$", text) for text in texts)
    return is_text and all(len(text) > _PACKED and re.search(r"\d{4}.*\d|  |\S \d", text) for text in texts)


def _advice(survey: Survey) -> str:
    if survey.encoding:
        return "That is now `read.encoding`: correct it if the word is wrong."
    return "Other files differ, so `read.encoding` is not set, and a run will warn of each guess."
