"""What the trials come to, had the project only some of its layers or checks."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from lakegate.drill.notices import RAW, layer_of
from lakegate.drill.results import Notice, Score, Size, Stack, Trial

_WRITE_GATE = ("readable", "schema", "type")


def setups(trials: Sequence[Trial], last_layer: str) -> dict[str, Score]:
    return {
        "write_gate": _score(
            trials, last_layer, lambda each: each.layer == RAW and each.check in _WRITE_GATE
        ),
        "no_enforcement": _score(trials, last_layer, lambda each: False),
        "project": _score(trials, last_layer, lambda each: True),
    }


def stacks(trials: Sequence[Trial], tables: Mapping[str, Size], order: Sequence[str]) -> tuple[Stack, ...]:
    """`order` holds the project's layers, after raw."""
    used = set(map(layer_of, tables))
    layers = tuple(each for each in dict.fromkeys([RAW, *(used - {*order}), *order]) if each in used)
    choices = [layers, *(tuple(each for each in layers if each != gone) for gone in layers), layers[-1:]]

    def stack(kept: tuple[str, ...]) -> Stack:
        sizes = [size for name, size in tables.items() if layer_of(name) in kept]
        stored = Size(sum(each.rows for each in sizes), sum(each.cells for each in sizes))
        return Stack(kept, stored, _score(trials, order[-1], lambda each: each.layer in kept))

    return tuple(map(stack, dict.fromkeys(choices)))


def _score(trials: Sequence[Trial], last_layer: str, is_kept: Callable[[Notice], bool]) -> Score:
    heard = [list(filter(is_kept, each.notices)) for each in trials if each.outcome != "not_applicable"]
    firsts = (next((each for each in notices if each.outcome != "warned"), None) for notices in heard)
    stops = [each for each in firsts if each]
    missed = heard.count([])
    return Score(
        caught=len(stops),
        warned=len(heard) - len(stops) - missed,
        missed=missed,
        late=sum(each.layer == last_layer for each in stops),
        mean_lag=fmean(each.lag for each in stops) if stops else None,
    )
