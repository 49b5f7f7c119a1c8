"""Replaying a feed in order, as an operator would who approves every false hold."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from random import Random

from benchmarks.detection.faults import FAULTS, Corrupter
from benchmarks.detection.feeds import Replay
from benchmarks.detection.row_gate import Arrival, Gate
from lakegate.checks.learned import HISTORY, ProfiledBatch, judge
from lakegate.units import CheckResult

_UNJUDGED = 5


@dataclass(frozen=True)
class Outcome:
    delivery: str
    results: Sequence[CheckResult]
    fault: str = ""
    target: str = ""
    is_gated: bool = False
    """Whether the row gate held it, before any learned check."""

    @property
    def holds(self) -> tuple[str, ...]:
        return tuple(result.name for result in self.results if result.holds)

    @property
    def is_held(self) -> bool:
        return self.is_gated or bool(self.holds)

    @property
    def is_noticed(self) -> bool:
        return self.is_held or any(result.warns for result in self.results)


@dataclass
class Score:
    sound: list[Outcome] = field(default_factory=list)
    incidents: list[Outcome] = field(default_factory=list)
    faults: list[Outcome] = field(default_factory=list)


@dataclass(frozen=True)
class Step:
    """A delivery through the row gate, and its corrupted copies by fault and target."""

    arrival: Arrival
    copies: dict[tuple[str, str], Arrival]


def prepare(replay: Replay, gate: Gate, points: int, seed: int) -> list[Step]:
    """Gate every delivery, and all twelve faults in `points` of them, evenly spaced."""
    names = list(replay.deliveries)
    pairs = [pair for pair in pairwise(names[_UNJUDGED - 1 :]) if not set(pair) & set(replay.incidents)]
    chosen = {pairs[len(pairs) * (2 * point + 1) // (2 * points)] for point in range(points)}
    previous = {name: before for before, name in chosen}
    steps = []
    for name, content in replay.deliveries.items():
        copies = {}
        if name in previous:
            corrupter = Corrupter(
                content, replay.deliveries[previous[name]], replay.stamps, Random(f"{seed}{name}")
            )
            for fault in FAULTS:
                if (corrupted := corrupter.corrupt(fault)) is not None:
                    copies[fault, corrupter.target.strip()] = gate.admit(name, corrupted)
        steps.append(Step(gate.admit(name, content), copies))
    return steps


def score(replay: Replay, gate: Gate, steps: Sequence[Step]) -> Score:
    """Faults count only where the sound delivery passes: elsewhere they would be held for nothing."""
    feed_score = Score()
    history: list[ProfiledBatch] = []

    def outcome(arrival: Arrival, fault: str = "", target: str = "") -> Outcome:
        results = judge(gate.feed, arrival.batch, history[-HISTORY:], gate.engine.session)
        return Outcome(arrival.batch.name, results, fault, target, arrival.is_held)

    for step in steps:
        original = outcome(step.arrival)
        if original.delivery in replay.incidents:
            feed_score.incidents.append(original)
            continue
        if len(history) >= _UNJUDGED:
            feed_score.sound.append(original)
        if not original.is_held:
            feed_score.faults += [outcome(copy, *aim) for aim, copy in step.copies.items()]
        history.append(replace(step.arrival.batch, waived=original.holds))
    return feed_score
