"""python -m benchmarks.fuzz [TARGET ...] [--seed 0] [--seconds 600] [--first 0] [--inputs N] [--out FOLDER]

Each input is made from its target, the seed and its number, so `--first 17 --inputs 1` tries one again.
It must end as published or held, with counts that add up and with the right values where those are known.
One that does not is saved as a project. Every third is read in small pieces, as if it were large.
"""

import argparse
import json
import multiprocessing
import resource
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from multiprocessing.connection import Connection
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.fuzz import control_lines, delimited, fixed_width, json_documents, sheets
from benchmarks.fuzz.cases import Case

TARGETS = {
    "csv": delimited.case,
    "json": json_documents.case,
    "fixed": fixed_width.case,
    "control": control_lines.case,
    "xlsx": sheets.case,
}
_MOST_SECONDS = 20
"""Of CPU. An input that takes longer has hung."""
_MOST_WAIT = 900
_SCRATCH_INPUTS = 2000
"""A worker and its folder are renewed after so many."""


class Trial(NamedTuple):
    outcome: str
    failure: str | None = None
    seconds: float = 0
    """Of CPU."""


def main() -> int:
    """Returns 1 if any input failed."""
    options, failures = _options(), 0
    for target in options.targets or TARGETS:
        outcomes: Counter[str] = Counter()
        seconds = 0.0
        for number, trial in _trials(target, options):
            outcomes[trial.outcome] += 1
            seconds += trial.seconds
            if trial.failure:
                folder = options.out / f"{target}-{options.seed}-{number}"
                _save(folder, make_case(target, options.seed, number), trial.failure)
                print(f"{folder}: {trial.failure.splitlines()[-1][:200]}", flush=True)
            if seconds >= options.seconds:
                break
        print(
            f"{target}: {outcomes.total()} inputs in {seconds:.0f} CPU seconds, {outcomes['failed']} failed"
        )
        for outcome, count in sorted(outcomes.items()):
            print(f"{count:8}  {outcome}", flush=True)
        failures += outcomes["failed"]
    return int(failures > 0)


def make_case(target: str, seed: int, number: int) -> Case:
    return TARGETS[target](Random(f"{target}/{seed}/{number}"))


def _trials(target: str, options: argparse.Namespace) -> Iterator[tuple[int, Trial]]:
    """Yield each input's number and trial. They run in a worker, which a crash or a hang may end."""
    context, number, end = multiprocessing.get_context("fork"), options.first, options.first + options.inputs
    while number < end:
        numbers = range(number, min(end, number + _SCRATCH_INPUTS))
        receiver, sender = context.Pipe(duplex=False)
        with tempfile.TemporaryDirectory() as scratch, receiver:
            worker = context.Process(target=_work, args=(target, numbers, options, Path(scratch), sender))
            worker.start()
            sender.close()
            try:
                for number in numbers:
                    yield number, receiver.recv()
            except EOFError:
                worker.join()
                has_hung = -worker.exitcode in (signal.SIGPROF, signal.SIGALRM)
                yield number, Trial("failed", "it hung" if has_hung else f"it died with {worker.exitcode}")
            finally:
                worker.kill()
                worker.join()
        number += 1


def _work(
    target: str, numbers: range, options: argparse.Namespace, scratch: Path, sender: Connection
) -> None:
    from gating import Gate

    from benchmarks.fuzz.properties import check_gate, check_lake, in_small_pieces

    resource.setrlimit(resource.RLIMIT_DATA, (options.megabytes << 20,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gate = Gate(scratch)
    gate.engine.threads = 1
    for number in numbers:
        start, case = time.process_time(), make_case(target, options.seed, number)
        signal.setitimer(signal.ITIMER_PROF, _MOST_SECONDS)
        signal.alarm(_MOST_WAIT)
        try:
            with in_small_pieces() if number % 3 == 2 else nullcontext():
                outcome = check_gate(gate, case)
            if number % options.lake_every == 0:
                check_lake(scratch / f"project-{number}", case, outcome)
            verdict = "held" if outcome.holds else "published" + " in part" * bool(outcome.gated.quarantined)
            trial = Trial(f"damage: {case.damage}, {verdict}")
        except Exception:
            trial = Trial("failed", traceback.format_exc())
        sender.send(trial._replace(seconds=time.process_time() - start))


def _save(folder: Path, case: Case, failure: str) -> None:
    (folder / "inbox").mkdir(parents=True, exist_ok=True)
    feed = {"files": "inbox/*", "settle": "0s", "learn": "off", "max_quarantine": "100%"} | case.feed
    (folder / "lakegate.yaml").write_text(json.dumps({"feeds": {"f": feed}}))
    (folder / "failure.txt").write_text(f"damage: {case.damage}\n{failure}\n", errors="backslashreplace")
    (folder / "inbox" / "sent.dat").write_bytes(case.content)
    if case.sidecar is not None:
        (folder / "inbox" / "sent.dat.ctl").write_bytes(case.sidecar)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("targets", nargs="*", help=f"{', '.join(TARGETS)}; all by default")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=600, help="of CPU, for each target")
    parser.add_argument("--first", type=int, default=0, help="the first input's number")
    parser.add_argument("--inputs", type=int, default=sys.maxsize, help="for each target, at most")
    parser.add_argument("--lake-every", type=int, default=40, help="one input in so many gets a whole run")
    parser.add_argument("--megabytes", type=int, default=2048, help="the cap on memory")
    parser.add_argument("--out", type=Path, default=Path("build/fuzz"), help="where failing inputs are saved")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"there is no target {min(unknown)}")
    return options


if __name__ == "__main__":
    sys.exit(main())
