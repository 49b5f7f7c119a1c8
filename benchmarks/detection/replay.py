"""Replaying a feed in order, as an operator would who approves every false hold."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from random import Random

from benchmarks.detection.faults import OF_FILES, OF_ROWS, Corrupter
from benchmarks.detection.feeds import Replay
from benchmarks.detection.row_gate import Arrival, Gate
from lakegate.checks.learned import HISTORY, ProfiledBatch, fired, judge
from lakegate.units import CheckResult

SHARES = (1, 0.3, 0.1, 0.03)
_UNJUDGED = 5


@dataclass(frozen=True)
class Injection:
    fault: str
    share: float
    target: str


@dataclass(frozen=True)
class Outcome:
    delivery: str
    results: Sequence[CheckResult]
    is_gated: bool
    """Whether the row gate held it, before any learned check."""
    injection: Injection | None

    @property
    def holds(self) -> tuple[str, ...]:
        return tuple(result.name for result in self.results if result.holds)

    @property
    def is_held(self) -> bool:
        return self.is_gated or bool(self.holds)

    @property
    def is_noticed(self) -> bool:
        return self.is_gated or any(result.is_bad for result in self.results)


@dataclass
class Score:
    sound: list[Outcome] = field(default_factory=list)
    real: list[Outcome] = field(default_factory=list)
    """The deliveries that came with a fault."""
    injected: list[Outcome] = field(default_factory=list)


@dataclass(frozen=True)
class Step:
    """A delivery through the row gate, and its corrupted copies."""

    arrival: Arrival
    copies: dict[Injection, Arrival]


def prepare(replay: Replay, gate: Gate, points: int, seed: int) -> list[Step]:
    """Gate every delivery, and every fault at every share in `points` of them, evenly spaced."""
    names = list(replay.deliveries)
    pairs = [pair for pair in pairwise(names[_UNJUDGED - 1 :]) if not set(pair) & set(replay.incidents)]
    chosen = {pairs[len(pairs) * (2 * point + 1) // (2 * points)] for point in range(points)}
    previous = {name: before for before, name in chosen}
    faults = [(fault, share) for fault in OF_ROWS for share in SHARES] + [(fault, 1) for fault in OF_FILES]
    steps = []
    for name, content in replay.deliveries.items():
        copies = {}
        if name in previous:
            corrupter = Corrupter(replay, name, previous[name], Random(f"{seed}{name}"))
            for fault, share in faults:
                if (corrupted := corrupter.corrupt(fault, share)) is not None:
                    copies[Injection(fault, share, corrupter.target)] = gate.admit(name, corrupted)
        steps.append(Step(gate.admit(name, content), copies))
    return steps


def score(replay: Replay, gate: Gate, steps: Sequence[Step]) -> Score:
    """Faults count only where the sound delivery passes: elsewhere they would be held for nothing."""
    feed_score = Score()
    history: list[ProfiledBatch] = []

    def outcome(arrival: Arrival, injection: Injection | None = None) -> Outcome:
        results = judge(gate.feed, arrival.batch, history[-HISTORY:], gate.engine.session)
        return Outcome(arrival.batch.name, results, arrival.is_held, injection)

    for step in steps:
        original = outcome(step.arrival)
        if original.delivery in (*replay.incidents, *replay.blemished):
            feed_score.real.append(original)
        elif len(history) >= _UNJUDGED:
            feed_score.sound.append(original)
        if original.delivery in replay.incidents:
            continue
        if not original.is_held:
            feed_score.injected += [outcome(copy, injection) for injection, copy in step.copies.items()]
        history.append(
            replace(step.arrival.batch, waived=original.holds, fired=partial(fired, original.results))
        )
    return feed_score
