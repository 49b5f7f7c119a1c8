"""Giving the learned checks a batch and its history, with as little loaded as they turn out to need."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from operator import attrgetter

from lakegate.catalog.profiles import profiles_before
from lakegate.checks import learned
from lakegate.checks.learned import ProfiledBatch
from lakegate.pipeline.plan import Plan, in_order
from lakegate.project import Feed
from lakegate.units import Batch, CheckResult, DataFile, Findings

_LOOKAHEAD = 512


def profiled(feed: Feed, batch: Batch, findings: Findings, parts: Sequence[Batch] = ()) -> ProfiledBatch:
    files, schema = accepted_files(parts or [batch]), batch.gate_result.schema
    return ProfiledBatch(
        batch.name, batch.as_of, findings.profile or {}, batch.waived, files, schema, bool(feed.as_of)
    )


def accepted_files(parts: Sequence[Batch]) -> tuple[DataFile, ...]:
    return tuple(unit.file for part in parts for unit in part.units)


class ProfiledHistory:
    """One feed's batches, for one attempt."""

    def __init__(self, plan: Plan, feed: str, candidates: Sequence[Batch]) -> None:
        """`candidates` are in the order in which they will be judged."""
        self._plan, self._candidates = plan, candidates
        self._name, self._feed = feed, plan.project.feeds[feed]
        self._by_id: dict[str, ProfiledBatch] = {}
        self._passed: dict[str, Sequence[CheckResult]] = {}

    def note_passed(self, batch: Batch, results: Sequence[CheckResult]) -> None:
        self._passed[batch.id] = results

    def judge(self, batch: Batch, history: Sequence[Batch]) -> list[CheckResult]:
        """`history` has its sender's last batches, and all that this call publishes, oldest first."""
        by_order = self._older(batch, history[-1]) if history else {}
        by_order |= zip(((lead.as_of, lead.position) for lead in history), self._of(history), strict=True)
        earlier = [by_order[order] for order in sorted(by_order)[-learned.HISTORY :]]
        others = partial(self._of_other_senders, batch.sender) if self._feed.has_senders else tuple
        [current] = self._of([batch])
        upcoming = partial(self._upcoming, batch)
        return learned.judge(self._feed, current, earlier, self._plan.engine.session, others, upcoming)

    def _upcoming(self, batch: Batch) -> list[ProfiledBatch]:
        """Return its sender's among the next candidates. They may yet be gated again, so none is kept."""
        plan, start = self._plan, bisect_right(self._candidates, batch.order, key=attrgetter("order"))
        return [
            profiled(self._feed, lead, findings, plan.parts_of(lead))
            for lead in self._candidates[start : start + _LOOKAHEAD]
            if lead.sender == batch.sender and (findings := plan.findings(lead)).profile
        ]

    def _of(self, leads: Sequence[Batch]) -> list[ProfiledBatch]:
        if new := [lead for lead in leads if lead.id not in self._by_id]:
            plan = self._plan
            plan.state.findings(new)  # In one query, rather than one for each.
            for lead in new:
                batch = profiled(self._feed, lead, plan.findings(lead), plan.parts_of(lead))
                self._by_id[lead.id] = replace(batch, fired=partial(self._fired, lead.id))
        return [self._by_id[lead.id] for lead in leads]

    def _load(self, id: str) -> ProfiledBatch:
        return self._by_id.get(id) or self._of(self._plan.by_id([id]))[0]

    def _fired(self, id: str) -> frozenset[str]:
        plan = self._plan
        return learned.fired(self._passed.get(id) or plan.results.get(id) or plan.state.audit(id).results)

    def _older(self, batch: Batch, previous: Batch) -> dict[tuple[datetime, datetime], ProfiledBatch]:
        """Return the stored batches before the previous one, by `as_of` and position. Few need their rows."""
        return {
            (old.as_of, old.position): ProfiledBatch(
                old.name,
                old.as_of,
                old.profile,
                old.waived,
                dated=bool(self._feed.as_of),
                load=partial(self._load, old.batch),
                fired=partial(self._fired, old.batch),
            )
            for old in profiles_before(self._plan.state, previous, learned.HISTORY)
            if old.batch not in self._plan.batches and old.position != batch.position
        }

    def _of_other_senders(self, sender: str) -> list[ProfiledBatch]:
        return self._of([lead for lead in self._latest if lead.sender != sender])

    @cached_property
    def _latest(self) -> list[Batch]:
        """The feed's last batches from before this call, so that no verdict depends on the call's order."""
        plan = self._plan
        stored = plan.state.history(self._name, None, None, learned.HISTORY)
        return in_order(
            plan.by_id([lead.id for lead in stored if plan.as_decided(lead).state == "published"])
        )
