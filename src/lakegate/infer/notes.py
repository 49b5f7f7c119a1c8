"""What the user must know of how the files were read: what is lost, and what was chosen."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from lakegate.errors import counted
from lakegate.infer.dialects import Dialect
from lakegate.infer.folders import Folder
from lakegate.infer.kinds import Kind
from lakegate.infer.samples import Sample
from lakegate.infer.survey import Survey
from lakegate.infer.types import Guess

_MOST_NAMED = 3


def reading_notes(survey: Survey) -> Iterator[str]:
    yield from _losses(survey, "", has_header_row=False)
    if warning := survey.encoding_warning:
        name = next(file.path.name for file in survey.files if warning in file.source.warnings)
        encoding, word = warning.figures["encoding"], warning.figures["word"]
        yield f"The encoding of {name} was guessed to be {encoding}, which gives `{word}`. {_advice(survey)}"
    key = survey.chosen_list
    if key and (wrapped := [file for file in survey.files if file.source.detected.get("records") == key]):
        yield f"The records of {wrapped[0].path.name} were taken from `{key}`; the rest of it is left out."


def type_notes(feed: str, guesses: Mapping[str, Guess]) -> Iterator[str]:
    for name, guess in guesses.items():
        if guess.is_announced:
            yield f"{feed}: {name} is drafted as {guess.type}: {guess.remark}."


def sender_notes(feed: str, dialects: Mapping[str, Dialect]) -> Iterator[str]:
    """Yield each note once, with the senders that it applies to."""
    senders: dict[str, list[str]] = {}
    words: dict[object, object] = {}
    for name, dialect in dialects.items():
        survey, notes = dialect.survey, [*dialect.notes]
        yield from _losses(survey, f"{name}/", "header_row" in dialect.read)
        if warning := survey.encoding_warning:
            encoding = warning.figures["encoding"]
            word = words.setdefault(encoding, warning.figures["word"])
            notes.append(
                f"the encoding was guessed to be {encoding}, which gives `{word}`. {_advice(survey)}"
            )
        if survey.chosen_list:
            notes.append(f"the records were taken from `{survey.chosen_list}`; the rest is left out")
        for note in notes:
            senders.setdefault(note.rstrip("."), []).append(name)
    for note, names in senders.items():
        more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
        yield f"{feed}, from {', '.join(names[:_MOST_NAMED])}{more}: {note}."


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
        if malformed := file.malformed - len(above):
            records = counted(malformed, "malformed record")
            yield f"{folder}{file.path.name} has {records}, which a run will quarantine."


def _advice(survey: Survey) -> str:
    if survey.encoding:
        return "That is now `read.encoding`: correct it if the word is wrong."
    return "Other files differ, so `read.encoding` is not set, and a run will warn of each guess."
