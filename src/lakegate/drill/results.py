"""What a drill finds."""

from dataclasses import dataclass, field
from typing import Literal

from lakegate.project.learn import Fault

Reaction = Literal["held", "quarantined", "repaired", "warned"]
Outcome = Literal[Reaction, "missed", "not_applicable"]


@dataclass(frozen=True)
class Notice:
    """One check that noticed a fault."""

    check: str
    table: str
    layer: str
    lag: int
    """How many stages ran before it."""
    outcome: Reaction
    message: str


@dataclass(frozen=True)
class Trial:
    """One fault, and what became of it."""

    fault: Fault
    outcome: Outcome
    description: str
    """What was done to the delivery, or why nothing could be."""
    layer: str | None = None
    check: str | None = None
    """The first to notice; `layer` and `lag` are its own."""
    lag: int | None = None
    fired: tuple[str, ...] = ()
    """The name of every check that noticed, earliest first."""
    notices: tuple[Notice, ...] = ()
    rows: dict[str, int] = field(default_factory=dict)
    """By table, with the gates open. For raw and quarantine, this delivery's."""
    served: Literal["same", "changed"] | None = None
    """Whether, with the gates open, the tables that nothing else reads would differ."""
    suggestion: str | None = None
    """For a miss: YAML for the feed's `checks`, which catches it and passes on the published history."""


@dataclass(frozen=True)
class Score:
    """How some of the checks do on the faults that applied. The three counts add up to those."""

    caught: int
    """Held, quarantined or repaired."""
    warned: int
    missed: int
    late: int
    """Of those caught, how many got as far as the project's last layer."""
    mean_lag: float | None
    """Of those caught; None if there are none."""


@dataclass(frozen=True)
class Size:
    rows: int
    cells: int


@dataclass(frozen=True)
class Stack:
    """Some of the layers: what they store, and what their checks catch."""

    layers: tuple[str, ...]
    stored: Size
    score: Score


@dataclass(frozen=True)
class Drill:
    feed: str
    file: str
    """The delivery that was copied."""
    faults: tuple[Trial, ...]
    tables: dict[str, Size]
    """What the feed's raw layer, its table and its models store."""
    stacks: tuple[Stack, ...]
    """All the layers, then each removed, then the last alone."""
    setups: dict[str, Score]
    """For `write_gate` (schema and type alone), `no_enforcement` and `project`."""

    @property
    def score(self) -> Score:
        return self.setups["project"]

    @property
    def applied(self) -> int:
        """How many faults the delivery could carry."""
        return self.score.caught + self.score.warned + self.score.missed
