"""Replacing pending batches' files by their decrypted bytes, or holding those that fail as they came."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from lakegate.pipeline.plan import Plan
from lakegate.project import ReadOptions
from lakegate.project.transfer import Pgp
from lakegate.readers import Request, Unreadable
from lakegate.readers.pgp import Keyring, open_keyring
from lakegate.units import (
    Audit,
    Batch,
    CheckResult,
    DataFile,
    Digests,
    Findings,
    GateResult,
    Reason,
    digest,
)

_CHECK = "pgp"
_FAILED = f"{_CHECK}/"
"""How the gate key of a batch starts while its file fails."""


class _Decrypted(NamedTuple):
    plain: DataFile
    sent: Digests


def decrypt(plan: Plan) -> Plan:
    """Return the plan with each pending file that needs it decrypted, or failing the check `pgp`."""
    due: dict[Pgp, list[Batch]] = {}
    for batch in plan.pending():
        feed = plan.project.feeds[batch.feed]
        settings = feed.for_sender(batch.sender).pgp
        # A file is verified once, so one from a stranger waits until its sender's settings are known.
        if settings and settings.is_set and not batch.sent and feed.accepts(batch.sender):
            due.setdefault(settings, []).append(batch)
        elif fails_pgp(batch):  # `pgp` has been removed since.
            plan = plan.with_batches([replace(batch, gate_key="")])
    outcomes: dict[str, _Decrypted | Reason] = {}
    for settings, batches in due.items():
        outcomes |= _outcomes(plan, settings, batches)
    return plan.with_batches(
        _with_outcome(batch, outcomes[batch.id]) for batches in due.values() for batch in batches
    )


def fails_pgp(batch: Batch) -> bool:
    """Whether its file could not be decrypted or verified, so that no reader may be given it."""
    return batch.gate_key.startswith(_FAILED)


def is_pgp_failure(result: CheckResult) -> bool:
    return result.name == _CHECK and not result.waivable  # A feed's own check may have the name too.


def _outcomes(plan: Plan, settings: Pgp, batches: Sequence[Batch]) -> dict[str, _Decrypted | Reason]:
    """Return each batch's outcome by its id. A file is tried once in a call, however many feeds read it."""
    with ExitStack() as stack:

        @cache
        def keyring() -> Keyring | Reason:
            try:
                return stack.enter_context(open_keyring(plan.project.root, settings))
            except Unreadable as error:
                return error.reason

        def outcome(batch: Batch) -> _Decrypted | Reason:
            keys = keyring()
            return keys if isinstance(keys, Reason) else _decrypted(plan, keys, batch)

        outcomes = (
            (batch.id, plan.tasks.remember((_CHECK, batch.raw, settings), partial(outcome, batch)))
            for batch in batches
        )
        return dict(plan.tasks.reported("decrypting", outcomes, len(batches)))


def _decrypted(plan: Plan, keyring: Keyring, batch: Batch) -> _Decrypted | Reason:
    storage, sent = plan.engine.storage, batch.raw
    path = storage.fetch(sent)
    check_size = partial(Request(ReadOptions(), plan.project.settings.limits).check_growth, sent.size)
    try:
        with keyring.decrypted(path, check_size) as stream:
            plain = storage.receive(stream, f"raw/{batch.feed}")
    except Unreadable as error:
        return error.reason
    return _Decrypted(plain, Digests.of(sent, path))


def _with_outcome(batch: Batch, outcome: _Decrypted | Reason) -> Batch:
    if isinstance(outcome, _Decrypted):
        return replace(batch, raw=outcome.plain, sent=outcome.sent, gate_key="", judged_inputs="")
    if (gate_key := _FAILED + digest(str(outcome))) == batch.gate_key:
        return batch
    failure = CheckResult(_CHECK, "failed", reason=outcome, waivable=False)
    findings = Findings(audit=Audit((failure,)))
    return replace(
        batch, gate_key=gate_key, gate_result=GateResult(), new_findings=findings, judged_inputs=""
    )
