"""`erase`, and its receipt."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from lakegate.catalog import LakeState, erasures, records, retention
from lakegate.errors import UsageError
from lakegate.lake.arguments import require_reason
from lakegate.lake.results import ErasedFrom, Receipt, RunResult
from lakegate.lake.run_result import result_of
from lakegate.maintenance.orphans import find_orphans
from lakegate.pipeline.context import Context
from lakegate.pipeline.erasure_request import ErasureRequest
from lakegate.pipeline.run import Outcome, Request, run
from lakegate.pipeline.watched import list_inboxes
from lakegate.readers import PADDING
from lakegate.storage import Inboxes
from lakegate.storage.files import GENERATED_NAME
from lakegate.units import Changes
from lakegate.units.erasures import ErasedValues


def read_values(file: Path) -> list[str]:
    try:
        return file.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise UsageError(
            f"{file} is not UTF-8. Save it as UTF-8 text, with one value on each line."
        ) from None


def erase(
    context: Context, request: ErasureRequest, reason: str, dry_run: bool, finish: Callable[[RunResult], int]
) -> Receipt:
    """`finish` updates the sinks and purges, and returns how many files it deleted."""
    values = list(dict.fromkeys(filter(None, (value.strip(PADDING) for value in request.values))))
    wanted = ErasedValues.of("", values)
    if not values:
        raise UsageError("Give a value to erase, as COLUMN=VALUE or in a file.")
    require_reason(reason)
    # A number may be in the reason by chance, as in "request 17", so the receipt only points it out.
    if any(
        ErasedValues.of("", [value]).are_in(reason)
        for value in values
        if value in reason and not value.isdigit()
    ):
        raise UsageError(
            "The reason goes on record, so it cannot hold a value that is erased. Cite the request instead."
        )
    outcome = run(context, Request("erase", reason, dry_run, erasure=replace(request, values=values)))
    result = result_of(context, outcome, dry_run)
    deleted = 0 if dry_run else finish(result)
    plan, changes = outcome.final.plan, outcome.changes
    batches = {id: plan.batches[id] for id, copy in plan.copies.items() if copy}
    with context.catalog.read() as state:
        is_unfinished = not dry_run and erasures.is_unfinished(state)
        unsearched = state.batches_by_id([id for id, copy in plan.copies.items() if not copy])
        names = [f"{feed}/{name}" for feed in plan.project.feeds for name in records.batch_names(state, feed)]
        return Receipt(
            dry_run=dry_run,
            time=changes.time,
            actor=changes.actor,
            reason=reason,
            columns=tuple(dict.fromkeys(f"{erasure.feed}.{erasure.column}" for erasure in plan.erasures)),
            values=len(values),
            deliveries=tuple(
                ErasedFrom(batches[id].ref, batches[id].state, copy.records, copy.form)
                for id, copy in plan.copies.items()
                if copy
            ),
            withdrawn=_withdrawn(outcome),
            reverted=outcome.reverted,
            files_deleted=deleted,
            unsearched=(*(batch.ref for batch in unsearched), *_unrecorded_files(state)),
            inbox_files=_still_offered(context, {batch.path for batch in batches.values()}),
            file_names=tuple(name for name in names if _is_in_name(wanted, name.partition("/")[2])),
            reasons=tuple(_reasons(state, wanted, changes)),
            is_unfinished=is_unfinished,
            result=result,
        )


def _unrecorded_files(state: LakeState) -> list[str]:
    """Return the files that interrupted commands have left, and that may be someone's only copy."""
    storage = state.storage
    orphans = find_orphans(storage, retention.referenced_files(state), storage.stored())
    return [storage.url(location) for location in orphans.unknown if GENERATED_NAME.fullmatch(location)]


def _withdrawn(outcome: Outcome) -> tuple[str, ...]:
    """Return the models and files that lose rows which were not erased, as they could not be rebuilt."""
    frozen = outcome.final.plan.frozen
    return tuple(
        dict.fromkeys(
            unit.ref for unit in outcome.changes.leaving if unit.kind == "file" or unit.dataset in frozen
        )
    )


def _still_offered(context: Context, paths: set[str]) -> tuple[str, ...]:
    if not any(paths):
        return ()
    with closing(Inboxes(context.project.root)) as inboxes:
        watched = list_inboxes(context.project, inboxes)
    offered = {offer.path for offers in watched.files.values() for offer in offers}
    return tuple(sorted(filter(None, paths if watched.faults else paths & offered)))


def _is_in_name(wanted: ErasedValues, name: str) -> bool:
    stem = name.rpartition(".")[0] or name
    return wanted.are_in(stem) or wanted.are_in(stem.replace("_", " "))


def _reasons(state: LakeState, wanted: ErasedValues, erasure: Changes) -> Iterator[str]:
    """Yield each decision, this erasure among them, whose reason has one of the values."""
    decisions = [
        (f"{event.action} {event.subject}", event.time, event.reason)
        for event in records.events(state)
        if event.action in ("approved", "rejected", "recalled", "amended")
    ]
    erased = {commit.time: commit.reason for commit in records.commits(state) if commit.action == "erase"}
    erased[erasure.time] = erasure.reason
    for decision, time, reason in (*decisions, *(("erased", *given) for given in erased.items())):
        text = str(reason or "")
        if wanted.are_in(text) or wanted.are_in(text.replace(". ", " ").rstrip(".")):
            yield f"{decision}, {time:%Y-%m-%d %H:%M}"
