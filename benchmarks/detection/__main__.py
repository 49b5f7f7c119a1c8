"""python -m benchmarks.detection [--data FOLDER] [--held-out] [FEED ...]"""

import argparse
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks.detection.end_to_end import held_in_a_project
from benchmarks.detection.faults import OF_FILES, OF_ROWS
from benchmarks.detection.feeds import FROM_FOLDER, FROM_PACKAGE, Replay, UnavailableError
from benchmarks.detection.r_feeds import HELD_OUT, TUNED
from benchmarks.detection.replay import SHARES, Outcome, Score, prepare, score
from benchmarks.detection.row_gate import Gate
from benchmarks.detection.synthetic import SYNTHETIC

FITTED = [*FROM_FOLDER, *FROM_PACKAGE, *TUNED, *SYNTHETIC]
_BY_SHARE = [f"held at {share:.0%}" for share in SHARES]


def main() -> int:
    """Returns 1 if no feed could be read, or a real project judges a delivery otherwise."""
    options, total, disagreements = _options(), Score(), []
    _heading("feed", "sound", "false holds", "warned", *_BY_SHARE, "real faults noticed")
    for name in options.feeds or (HELD_OUT if options.held_out else FITTED):
        try:
            replay = _load(name, options.data)
        except UnavailableError as error:
            print(f"Skipped {name}: {error}", file=sys.stderr)
            continue
        with tempfile.TemporaryDirectory() as folder:
            gate = Gate(replay.contract, Path(folder))
            feed_score = score(replay, gate, prepare(replay, gate, options.points, options.seed))
            gate.engine.close()
        _print_feed(f"`{name}`", feed_score)
        if options.verbose:
            _print_details(name, feed_score)
        if options.end_to_end:
            disagreements += _disagreements(name, replay, feed_score)
        total.sound += feed_score.sound
        total.real += feed_score.real
        total.injected += feed_score.injected
    _print_feed("all", total)
    _print_faults(total.injected)
    print("", *disagreements, sep="\n")
    return 1 if disagreements or not total.sound else 0


def _load(name: str, data: Path | None) -> Replay:
    if name not in FROM_FOLDER:
        return (FROM_PACKAGE | TUNED | HELD_OUT | SYNTHETIC)[name]()
    if data is None or not (data / name).is_dir():
        raise UnavailableError(f"give `--data` a folder that holds {name}/")
    return FROM_FOLDER[name](data / name)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.detection")
    parser.add_argument("feeds", nargs="*", metavar="FEED", help=f"default: {' '.join(FITTED)}")
    parser.add_argument("--held-out", action="store_true", help=f"instead: {' '.join(HELD_OUT)}")
    parser.add_argument("--data", type=Path, help=f"the folder that holds {', '.join(FROM_FOLDER)}")
    parser.add_argument("--points", type=int, default=10, help="deliveries of each feed to corrupt")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--end-to-end", action="store_true", help="also replay through a real project")
    parser.add_argument("--verbose", action="store_true", help="list each false hold and missed fault")
    options = parser.parse_args()
    if unknown := [name for name in options.feeds if name not in (*FITTED, *HELD_OUT)]:
        parser.error(f"no feed `{unknown[0]}`; the feeds: {', '.join([*FITTED, *HELD_OUT])}")
    return options


def _disagreements(name: str, replay: Replay, feed_score: Score) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        held = set(held_in_a_project(replay, Path(folder)))
    expected = {outcome.delivery for outcome in feed_score.sound + feed_score.real if outcome.holds}
    return [f"{name}: a real project judges {delivery} otherwise" for delivery in sorted(held ^ expected)]


def _line(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def _heading(*cells: str) -> None:
    _line(*cells)
    _line(*("---" for _ in cells))


def _percent(answers: Iterable[bool], places: int = 0) -> str:
    listed = list(answers)
    return f"{sum(listed) / len(listed):.{places}%}" if listed else ""


def _by_share(
    injected: Sequence[Outcome], faults: Sequence[str], is_warning_enough: bool = False
) -> list[str]:
    return [
        _percent(
            outcome.is_noticed if is_warning_enough else outcome.is_held
            for outcome in injected
            if outcome.injection and outcome.injection.fault in faults and outcome.injection.share == share
        )
        for share in SHARES
    ]


def _print_feed(name: str, feed_score: Score) -> None:
    sound, real = feed_score.sound, feed_score.real
    _line(
        name,
        len(sound),
        _percent((bool(outcome.holds) for outcome in sound), 1),
        _percent((outcome.is_noticed and not outcome.is_held for outcome in sound), 1),
        *_by_share(feed_score.injected, OF_ROWS),
        f"{sum(outcome.is_noticed for outcome in real)} of {len(real)}" if real else "",
    )


def _print_faults(injected: Sequence[Outcome]) -> None:
    print()
    _heading("fault", "copies", *_BY_SHARE)
    for fault in (*OF_ROWS, *OF_FILES):
        copies = sum(outcome.injection.fault == fault for outcome in injected if outcome.injection)
        _line(f"`{fault}`", copies, *_by_share(injected, [fault]))
    _line("of rows, held or warned", "", *_by_share(injected, OF_ROWS, is_warning_enough=True))


def _print_details(name: str, feed_score: Score) -> None:
    for outcome in feed_score.sound:
        if outcome.holds:
            print(f"{name} {outcome.delivery}: held by {', '.join(outcome.holds)}")
    for outcome in feed_score.injected:
        if not outcome.is_held:
            print(
                f"{name} {outcome.delivery}: {'warned of' if outcome.is_noticed else 'missed'}",
                outcome.injection,
            )


if __name__ == "__main__":
    sys.exit(main())
