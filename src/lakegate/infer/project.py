"""Drafting a whole project, and writing it without overwriting anything."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lakegate.engine import Engine
from lakegate.errors import UsageError, counted
from lakegate.infer.contract import draft_contract
from lakegate.infer.groups import group_files
from lakegate.infer.survey import Survey, survey_files
from lakegate.project import PROJECT_FILE
from lakegate.storage import Storage
from lakegate.storage.files import write_error
from lakegate.storage.stores import DiskStore

_HEADING = """\
# Drafted by `lakegate init` from every row of the files. Check the types and aliases.
# The commented settings are suggestions: each fits what the files have shown so far.
feeds:
"""
_STARTER = {
    PROJECT_FILE: """\
# One feed, to show the shape. `lakegate init FILES` drafts this file from your own.
feeds:
  orders:
    files: inbox/orders_*.csv
    key: [order_id]
    columns:
      order_id: int
      placed: {type: date, required: true}
      total: decimal(18,2)
    checks:
      - expect: total >= 0
""",
    "inbox/orders_1.csv": """\
order_id,placed,total
1,2026-03-01,10.50
2,2026-03-01,7.25
3,2026-03-02,19.00
""",
    "models/serving/daily_sales.sql": """\
select placed, sum(total) as total
from refined.orders
group by placed
""",
}


@dataclass(frozen=True, slots=True)
class DraftedFeed:
    name: str
    files: int
    rows: int
    columns: int


@dataclass(frozen=True, slots=True)
class Draft:
    files: Mapping[str, str]
    """The text of each file to write, by its path in the project."""
    feeds: Sequence[DraftedFeed] = ()
    notes: Sequence[str] = field(default_factory=tuple)


def starter_project() -> Draft:
    return Draft(_STARTER)


def draft_project(root: Path, paths: Sequence[Path]) -> Draft:
    """Draft a project with a feed for each kind of file in `paths`. Raises UsageError if none can be read."""
    sections, feeds = [], []
    notes: list[str] = []
    with tempfile.TemporaryDirectory(prefix="lakegate-") as folder:
        engine = Engine(Storage(DiskStore(Path(folder)), Path(folder)))
        try:
            for group in group_files(root, paths):
                with engine.session() as session:
                    survey = survey_files(session, group.files)
                    notes += _reading_notes(survey)
                    if not any(file.names for file in survey.files):
                        continue
                    contract = draft_contract(session, group, survey)
                if not contract.is_snapshots:
                    notes += [
                        f"{path.name} repeats another file, so a run will hold it." for path in survey.repeats
                    ]
                sections.append(contract.yaml())
                feeds.append(DraftedFeed(group.name, len(group.files), survey.rows, len(contract.guesses)))
        finally:
            engine.close()
    if not sections:
        raise UsageError("\n".join(["None of the files can be read, so nothing was written.", *notes]))
    return Draft({PROJECT_FILE: _HEADING + "\n".join(sections)}, feeds, notes)


def _reading_notes(survey: Survey) -> Iterator[str]:
    """Yield what the user must know of how the files were read: what is lost, and what was chosen."""
    for path, reason in survey.unreadable.items():
        yield f"{path.name} was not read: {reason}."
    for file in survey.files:
        if above := file.lines_above_header:
            yield (
                f"{file.path.name} has {counted(len(above), 'full row')} above its header, which a run will "
                f"quarantine. To skip titles, set `read.header_row: {file.source.detected['header_row']}`."
            )
        if malformed := file.malformed - len(above):
            records = counted(malformed, "malformed record")
            yield f"{file.path.name} has {records}, which a run will quarantine."
    if warning := survey.encoding_warning:
        name = next(file.path.name for file in survey.files if warning in file.source.warnings)
        advice = (
            "That is now `read.encoding`: correct it if the word is wrong."
            if survey.encoding
            else "Other files differ, so `read.encoding` is not set, and a run will warn of each guess."
        )
        encoding, word = warning.figures["encoding"], warning.figures["word"]
        yield f"The encoding of {name} was guessed to be {encoding}, which gives `{word}`. {advice}"
    key = survey.chosen_list
    if key and (wrapped := [file for file in survey.files if file.source.detected.get("records") == key]):
        yield f"The records of {wrapped[0].path.name} were taken from `{key}`; the rest of it is left out."


def refuse_existing(root: Path, names: Sequence[str] = (PROJECT_FILE,)) -> None:
    for name in names:
        if (root / name).exists():
            raise UsageError(
                f"{root / name} already exists, and `init` overwrites nothing. "
                "Name an empty folder with -C DIR, and copy from there what you need."
            )


def create_project(root: Path, draft: Draft) -> None:
    refuse_existing(root, list(draft.files))
    for name, text in draft.files.items():
        try:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            with (root / name).open("x", encoding="utf-8", newline="\n") as target:
                target.write(text)
        except OSError as error:
            raise write_error(str(root / name), error.strerror or str(error)) from error
