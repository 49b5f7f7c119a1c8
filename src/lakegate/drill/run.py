"""A drill, start to end."""

import re
from dataclasses import dataclass, replace
from functools import cache

from lakegate.drill import scores
from lakegate.drill.copies import Copy
from lakegate.drill.faults import FAULTS
from lakegate.drill.formats import write_copy
from lakegate.drill.notices import GRAVEST_FIRST, RAW, lags, noticed
from lakegate.drill.rehearsal import Passage, Rehearsal
from lakegate.drill.results import Drill, Size, Trial
from lakegate.drill.specimen import open_specimen
from lakegate.drill.suggestions import Miss, suggest
from lakegate.drill.targets import NotApplicable, Target, check_pins
from lakegate.engine import Session
from lakegate.engine.compare import count_rows, has_changed
from lakegate.errors import UsageError
from lakegate.pipeline.row_gate import gated
from lakegate.pipeline.workspace import Workspace
from lakegate.project.learn import PinnedFault


def run_drill(workspace: Workspace, feed: str) -> Drill:
    """`workspace` must be in scratch space."""
    pins = workspace.project.feeds[feed].drill or [PinnedFault(fault=fault) for fault in FAULTS]
    with workspace.engine.session() as session:
        bench = _Bench(replace(workspace, progress=None), session, feed)
        attempts = workspace.collect(f"drilling {feed}", map(bench.attempt, pins), len(pins))
        tables = bench.sizes()
        misses = [each.miss for each in attempts if each.miss]
        found = iter(suggest(workspace, session, bench.history, bench.unharmed, misses))
    trials = tuple(replace(a.trial, suggestion=next(found)) if a.miss else a.trial for a in attempts)
    layers = workspace.project.settings.layers
    stacks, setups = scores.stacks(trials, tables, layers), scores.setups(trials, layers[-1])
    return Drill(feed, bench.history[-1].name, trials, tables, stacks, setups)


@dataclass(frozen=True)
class _Attempt:
    trial: Trial
    miss: Miss | None = None


class _Bench:
    """A feed's latest delivery, and what an unharmed copy of it meets."""

    def __init__(self, workspace: Workspace, session: Session, name: str) -> None:
        self._session = session
        self._name = name
        self._feed = workspace.project.feeds[name]
        self._rehearsal = Rehearsal(workspace, name)
        self.history = [each for each in self._rehearsal.published if gated(each).accepted]
        if not self.history:
            raise UsageError(
                f"The feed {name} has no published rows to copy. Publish a delivery with `lakegate run`."
            )
        self._specimen = open_specimen(workspace, self.history[-1])
        check_pins(session, workspace.project, self._specimen)
        self._previous = cache(
            lambda: open_specimen(workspace, self.history[-2]) if self.history[1:] else None
        )

        graph, tables = workspace.definitions.graph, self._rehearsal.tables
        models = [graph.nodes[each] for each in tables[1:]]
        self._lags = lags(graph, tables)
        self._served = [each for each in tables if not any(each in model.inputs for model in models)]
        words = {word for model in models for word in re.findall(r"\w+", model.model.source.lower())}
        self._in_models = frozenset(each for each in self._specimen.columns if each.lower() in words)

        # Written as the faulty copies are, so that nothing the writing changes is credited to a check.
        self.unharmed = self._send(Copy.of(self._specimen))
        if self.unharmed.stage.is_broken:
            cause = next(each.result for each in self.unharmed.stage.failures if not each.result.waivable)
            raise UsageError(
                f"{cause.subject} cannot be built even with no fault: {cause.message}. Mend it first."
            )

    def attempt(self, pin: PinnedFault) -> _Attempt:
        target = Target(self._session, self._feed, self._specimen, pin, self._in_models, self._previous)
        try:
            copy = FAULTS[pin.fault](target)
        except NotApplicable as reason:
            return _Attempt(Trial(pin.fault, "not_applicable", str(reason)))
        passage = self._send(copy)
        before, after = self.unharmed.stage.tables, passage.stage.tables
        is_changed = passage.stage.is_broken or any(
            has_changed(self._session, before[name], after[name]) for name in self._served
        )
        trial = Trial(
            pin.fault,
            "missed",
            copy.description,
            rows=self._rows(passage),
            served="changed" if is_changed else "same",
        )
        notices = noticed(passage, self.unharmed, self._specimen.delivery.waived, self._lags)
        if not notices:
            return _Attempt(trial, Miss(pin.fault, copy.column, passage))
        return _Attempt(
            replace(
                trial,
                outcome=min((each.outcome for each in notices), key=GRAVEST_FIRST.index),
                layer=notices[0].layer,
                check=notices[0].check,
                lag=notices[0].lag,
                fired=tuple(dict.fromkeys(each.check for each in notices)),
                notices=notices,
            )
        )

    def sizes(self) -> dict[str, Size]:
        received = sum(gated(each).received for each in self._rehearsal.deliveries)
        found = {f"{RAW}.{self._name}": Size(received, received * len(self._specimen.fields))}
        for name in self._rehearsal.tables:
            table = self.unharmed.stage.tables[name]
            rows = count_rows(self._session, table)
            found[name] = Size(rows, rows * len(table.shape.schema))
        return found

    def _send(self, copy: Copy) -> Passage:
        file = write_copy(self._session, self._specimen, copy, self._feed.read)
        passage = self._rehearsal.send(self._specimen.delivery, file)
        self._session.storage.discard([file])
        return passage

    def _rows(self, passage: Passage) -> dict[str, int]:
        output, tables = gated(passage.delivery), passage.stage.tables
        own = {f"{RAW}.{self._name}": output.received, f"quarantine.{self._name}": output.quarantined}
        return own | {name: count_rows(self._session, tables[name]) for name in self._rehearsal.tables}
