"""What the trials come to, had the project only some of its layers or checks."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from lakegate.drill.notices import RAW, layer_of
from lakegate.drill.results import Notice, Score, Size, Stack, Trial

_WRITE_GATE = ("readable", "schema", "type")


def setups(trials: Sequence[Trial], last_layer: str) -> dict[str, Score]:
    return {
        "write_gate": _score(
            trials, last_layer, lambda notice: notice.layer == RAW and notice.check in _WRITE_GATE
        ),
        "no_enforcement": _score(trials, last_layer, lambda notice: False),
        "project": _score(trials, last_layer, lambda notice: True),
    }


def stacks(trials: Sequence[Trial], tables: Mapping[str, Size], order: Sequence[str]) -> tuple[Stack, ...]:
    """`order` holds the project's layers, after raw."""
    used = set(map(layer_of, tables))
    layers = tuple(layer for layer in dict.fromkeys([RAW, *(used - {*order}), *order]) if layer in used)
    choices = [layers, *(tuple(layer for layer in layers if layer != gone) for gone in layers), layers[-1:]]

    def stack(kept: tuple[str, ...]) -> Stack:
        sizes = [size for name, size in tables.items() if layer_of(name) in kept]
        stored = Size(sum(size.rows for size in sizes), sum(size.cells for size in sizes))
        return Stack(kept, stored, _score(trials, order[-1], lambda notice: notice.layer in kept))

    return tuple(map(stack, dict.fromkeys(choices)))


def _score(trials: Sequence[Trial], last_layer: str, is_kept: Callable[[Notice], bool]) -> Score:
    notices_by_trial = [
        list(filter(is_kept, trial.notices)) for trial in trials if trial.outcome != "not_applicable"
    ]
    first_stops = (
        next((notice for notice in notices if notice.outcome != "warned"), None)
        for notices in notices_by_trial
    )
    stops = [notice for notice in first_stops if notice]
    missed = notices_by_trial.count([])
    return Score(
        caught=len(stops),
        warned=len(notices_by_trial) - len(stops) - missed,
        missed=missed,
        late=sum(notice.layer == last_layer for notice in stops),
        mean_lag=fmean(notice.lag for notice in stops) if stops else None,
    )
