"""python -m benchmarks.detection [--data FOLDER] [FEED ...]: exits 1 if a target is missed."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.detection.end_to_end import held_in_a_project
from benchmarks.detection.faults import FAULTS
from benchmarks.detection.feeds import FROM_FOLDER, FROM_PACKAGE, Replay, UnavailableError
from benchmarks.detection.replay import Outcome, Score, prepare, score
from benchmarks.detection.row_gate import Gate
from benchmarks.detection.synthetic import SYNTHETIC

REAL = [*FROM_FOLDER, *FROM_PACKAGE]
FEEDS = [*REAL, *SYNTHETIC]
HELD_TARGET, NOTICED_TARGET, WARNED_TARGET = 0.9, 0.95, 0.1


def main() -> int:
    options = _options()
    scores, misses = {}, []
    _heading("feed", "sound", "false holds", "warned", "faults", "held", "held or warned", "incidents held")
    for name in options.feeds or FEEDS:
        try:
            replay = _load(name, options.data)
        except UnavailableError as error:
            print(f"Skipped {name}: {error}", file=sys.stderr)
            continue
        with tempfile.TemporaryDirectory() as folder:
            gate = Gate(replay.contract, Path(folder))
            feed_score = scores[name] = score(
                replay, gate, prepare(replay, gate, options.points, options.seed)
            )
            gate.engine.close()
        _print_feed(name, feed_score)
        misses += _misses(name, replay, feed_score)
        if options.end_to_end:
            misses += _disagreements(name, replay, feed_score)
    real_faults = [
        fault for name, feed_score in scores.items() if name in REAL for fault in feed_score.faults
    ]
    if real_faults:
        _print_faults(real_faults)
        if _share(real_faults, _is_held) < HELD_TARGET or _share(real_faults, _is_noticed) < NOTICED_TARGET:
            misses.append("too few faults are caught")
    for name, feed_score in scores.items() if options.verbose else ():
        _print_details(name, feed_score)
    print("", *(f"Missed: {miss}" for miss in misses), sep="\n")
    return 1 if misses or not scores else 0


def _load(name: str, data: Path | None) -> Replay:
    if name not in FROM_FOLDER:
        return (FROM_PACKAGE | SYNTHETIC)[name]()
    if data is None or not (data / name).is_dir():
        raise UnavailableError(f"give `--data` a folder that holds {name}/")
    return FROM_FOLDER[name](data / name)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.detection")
    parser.add_argument("feeds", nargs="*", metavar="FEED", help=f"default: {' '.join(FEEDS)}")
    parser.add_argument("--data", type=Path, help=f"the folder that holds {', '.join(FROM_FOLDER)}")
    parser.add_argument("--points", type=int, default=25, help="deliveries of outcome feed to corrupt")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--end-to-end", action="store_true", help="also replay through a real project")
    parser.add_argument("--verbose", action="store_true", help="list each false hold and missed fault")
    options = parser.parse_args()
    if unknown := [name for name in options.feeds if name not in FEEDS]:
        parser.error(f"no feed `{unknown[0]}`; the feeds: {', '.join(FEEDS)}")
    return options


def _is_held(outcome: Outcome) -> bool:
    return outcome.is_held


def _is_noticed(outcome: Outcome) -> bool:
    return outcome.is_noticed


def _is_held_by_learning(outcome: Outcome) -> bool:
    return bool(outcome.holds)


def _is_only_warned(outcome: Outcome) -> bool:
    return not outcome.holds and any(result.warns for result in outcome.results)


def _share(outcomes: Sequence[Outcome], test: Callable[[Outcome], bool]) -> float:
    return sum(map(test, outcomes)) / max(len(outcomes), 1)


def _misses(name: str, replay: Replay, feed_score: Score) -> list[str]:
    misses = [
        f"{name} let {outcome.delivery} through" for outcome in feed_score.incidents if not outcome.holds
    ]
    if _share(feed_score.sound, _is_held_by_learning) > replay.false_hold_target:
        misses.append(f"{name} has too many false holds")
    if _share(feed_score.sound, _is_only_warned) > WARNED_TARGET:
        misses.append(f"{name} has too many warnings")
    return misses


def _disagreements(name: str, replay: Replay, feed_score: Score) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        held = set(held_in_a_project(replay, Path(folder)))
    expected = {outcome.delivery for outcome in feed_score.sound + feed_score.incidents if outcome.holds}
    return [f"{name}: a real project judges {delivery} otherwise" for delivery in sorted(held ^ expected)]


def _line(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def _heading(*cells: str) -> None:
    _line(*cells)
    _line(*("---" for _ in cells))


def _caught(faults: Sequence[Outcome]) -> list[object]:
    return [len(faults), f"{_share(faults, _is_held):.1%}", f"{_share(faults, _is_noticed):.1%}"]


def _print_feed(name: str, feed_score: Score) -> None:
    sound, incidents = feed_score.sound, feed_score.incidents
    _line(
        f"`{name}`",
        len(sound),
        f"{sum(map(_is_held_by_learning, sound))} ({_share(sound, _is_held_by_learning):.1%})",
        f"{_share(sound, _is_only_warned):.1%}",
        *_caught(feed_score.faults),
        f"{sum(map(_is_held_by_learning, incidents))} of {len(incidents)}" if incidents else "",
    )


def _print_faults(faults: Sequence[Outcome]) -> None:
    print()
    _heading("fault, in the real feeds", "injected", "held", "held or warned")
    for fault in FAULTS:
        _line(f"`{fault}`", *_caught([outcome for outcome in faults if outcome.fault == fault]))
    _line("all", *_caught(faults))


def _print_details(name: str, feed_score: Score) -> None:
    for outcome in filter(_is_held_by_learning, feed_score.sound):
        print(f"{name} {outcome.delivery}: held by {', '.join(outcome.holds)}")
    for outcome in feed_score.faults:
        if not outcome.is_held:
            print(
                f"{name} {outcome.delivery}: {'warned of' if outcome.is_noticed else 'missed'}",
                outcome.fault,
                outcome.target,
            )


if __name__ == "__main__":
    sys.exit(main())
