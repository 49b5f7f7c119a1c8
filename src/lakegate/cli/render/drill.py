"""What a drill found."""

from typing import TYPE_CHECKING

from lakegate.cli.app import call
from lakegate.cli.output import say, say_table
from lakegate.errors import counted

if TYPE_CHECKING:
    from lakegate.drill import Drill

_SETUPS = {"write_gate": "write gate alone", "no_enforcement": "no enforcement", "project": "this project"}


def render_drill(drill: "Drill") -> None:
    _render_headline(drill)
    say("Each fault went through the pipeline in scratch space; the lake is untouched.")
    say()
    _render_faults(drill)
    _render_stacks(drill)
    _render_setups(drill)
    _render_misses(drill)


def render_summary(drill: "Drill") -> None:
    """Print a drill's outcome in at most six lines."""
    _render_headline(drill)
    groups = {
        "caught": (("held", "quarantined", "repaired"), "green"),
        "warned": (("warned",), "yellow"),
        "missed": (("missed",), "red"),
    }
    for label, (outcomes, colour) in groups.items():
        if faults := [trial.fault for trial in drill.faults if trial.outcome in outcomes]:
            say((f"  {label}  ", colour), ", ".join(dict.fromkeys(faults)))
    say(f"  Schema and type checks alone would catch {drill.setups['write_gate'].caught}.")
    more = (
        "checks to paste for the misses" if any(trial.suggestion for trial in drill.faults) else "the details"
    )
    say(f"  For {more}: ", (call.spell("drill", drill.feed), "cyan"))


def _render_headline(drill: "Drill") -> None:
    caught = f"{drill.score.caught} of {counted(drill.applied, 'fault')} caught"
    say((caught, "bold"), f" in copies of {drill.feed}/{drill.file}")


def _render_faults(drill: "Drill") -> None:
    header = ["fault", "outcome", "layer", "check", "lag", "served", "what was done"]
    rows = [
        [trial.fault, trial.outcome, trial.layer, trial.check, trial.lag, trial.served, trial.description]
        for trial in drill.faults
    ]
    say_table(header, [["-" if cell is None else cell for cell in row] for row in rows], widest=70)
    say(("lag: stages run before the check. served: the final tables, had nothing been held.", "dim"))


def _render_stacks(drill: "Drill") -> None:
    say(("\nWhat each layer buys", "bold"))
    rows = (
        [" + ".join(stack.layers), f"{stack.stored.rows:,}", f"{stack.stored.cells:,}",
         stack.score.caught, stack.score.late, stack.score.warned, stack.score.missed]
        for stack in drill.stacks
    )  # fmt: skip
    say_table(["layers", "rows", "cells", "stopped", "of which late", "warned", "missed"], rows, indent=2)


def _render_setups(drill: "Drill") -> None:
    say(("\nThree set-ups", "bold"))
    scores = [drill.setups[name] for name in _SETUPS]
    caught = ["caught", *(f"{score.caught} of {drill.applied}" for score in scores)]
    lag = [
        "mean lag",
        *("undefined" if score.mean_lag is None else f"{score.mean_lag:.2f}" for score in scores),
    ]
    say_table(["", *_SETUPS.values()], [caught, lag], indent=2)


def _render_misses(drill: "Drill") -> None:
    by_check: dict[str | None, list[str]] = {}
    for trial in drill.faults:
        if trial.outcome == "missed":
            by_check.setdefault(trial.suggestion, []).append(trial.fault)
    unmet = by_check.pop(None, None)
    if by_check:
        say((f"\nTo catch the misses, add to the `checks` of {drill.feed}", "bold"))
        say("Each of these catches its fault and passes on every published delivery.")
    for check, faults in by_check.items():
        say((f"      # {', '.join(faults)}", "dim"))
        say((f"      {check}", "cyan"))
    if unmet:
        say(f"\nNo check that was tried tells {', '.join(unmet)} from the published deliveries.")
