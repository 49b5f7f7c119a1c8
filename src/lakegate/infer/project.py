"""Drafting a whole project, and writing it without overwriting anything."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from lakegate.engine import Engine
from lakegate.errors import UsageError
from lakegate.infer.contract import Contract, contract_from, draft_contract
from lakegate.infer.control import survey_with_control
from lakegate.infer.folders import Tree, are_neighbours
from lakegate.infer.groups import Group, data_files, free_name, group_files, project_path
from lakegate.infer.kinds import kinds_with_senders
from lakegate.infer.left_out import left_out_notes
from lakegate.infer.notes import reading_notes, sender_notes, stranger_notes, type_notes
from lakegate.infer.preview import Preview, preview
from lakegate.infer.samples import Sample, take_sample
from lakegate.infer.senders import SendersContract, draft_with_senders
from lakegate.infer.survey import headers_of
from lakegate.project import PROJECT_FILE
from lakegate.storage import Storage
from lakegate.storage.files import write_error
from lakegate.storage.scratch import scratch_folder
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
    senders: int = 0
    preview: Preview | None = None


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
    with scratch_folder() as folder:
        engine = Engine(Storage(DiskStore(folder), folder))
        try:
            contracts, notes = _draft_feeds(engine, root, paths)
        finally:
            engine.close()
    if not contracts:
        raise UsageError("\n".join(["None of the files can be read, so nothing was written.", *notes]))
    text = _HEADING + "\n".join(contract.yaml() for contract in contracts)
    return Draft({PROJECT_FILE: text}, list(map(_summary, contracts)), notes)


def _draft_feeds(engine: Engine, root: Path, paths: Sequence[Path]) -> tuple[list[Contract], list[str]]:
    """Return the feeds in order of name, and the notes on them."""
    files = data_files(root, paths)
    tree = Tree(root, files)
    samples = _samples(engine, tree) if are_neighbours(paths) else []
    kinds = kinds_with_senders(samples)
    sent = {file for kind in kinds for file in kind.files}
    sampled = {tuple(sample.series.files): sample for sample in samples}
    plain = [_draft_plain(engine, group, sampled) for group in group_files(root, paths, sent)]
    readable = sent.union(*(contract.group.files for contract in plain if contract.guesses))
    with_senders = [draft_with_senders(root, tree, kind, readable.difference(kind.files)) for kind in kinds]
    feeds: dict[str, Contract] = {}
    notes: list[str] = []
    for contract in (*with_senders, *plain):
        name = free_name(contract.group.name, feeds.__contains__)
        if isinstance(contract, SendersContract):
            notes += sender_notes(name, contract.dialects)
            notes += _repeats(contract, partial(project_path, root))
        else:
            notes += [*reading_notes(contract.survey), *_repeats(contract, lambda path: path.name)]
            notes += [f"{name}: {note}." for note in contract.control.notes()]
        notes += type_notes(name, contract.guesses)
        if contract.guesses:
            feeds[name] = replace(contract, group=replace(contract.group, name=name))
    notes += [*stranger_notes(kinds, samples), *left_out_notes(root, paths, files)]
    return [feeds[name] for name in sorted(feeds)], notes


def _draft_plain(engine: Engine, group: Group, sampled: Mapping[tuple[Path, ...], Sample]) -> Contract:
    if sample := sampled.get(tuple(group.files)):
        return contract_from(group, sample)
    with engine.session() as session:
        return draft_contract(session, group, *survey_with_control(session, group.files))


def _samples(engine: Engine, tree: Tree) -> list[Sample]:
    with engine.session() as session:
        all_series = list(tree.series(partial(headers_of, session)))
    samples = []
    for series in all_series:
        with engine.session() as session:
            samples.append(take_sample(session, series))
    return samples


def _repeats(contract: Contract, name_of: Callable[[Path], str]) -> list[str]:
    repeats = [] if contract.is_snapshots else contract.survey.repeats
    return [f"{name_of(path)} repeats another file, so a run will hold it." for path in repeats]


def _summary(contract: Contract) -> DraftedFeed:
    senders = len(contract.dialects) if isinstance(contract, SendersContract) else 0
    group = contract.group
    return DraftedFeed(
        group.name,
        len(group.files),
        contract.survey.rows,
        len(contract.guesses),
        senders,
        preview(contract.survey),
    )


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
