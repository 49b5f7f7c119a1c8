"""Send SIGKILL to the command line at random moments, and check what is left each time.

    python benchmarks/kills.py --kills 1000

Each round puts a small lake back as it was, starts a writing command in a process of its own and kills it.
The lake must then show the old state or the new, finish the job and verify. The commands take turns, and a
kill counts only if the command was still at work. The process is forked with Lakegate already imported, so
that no kill is wasted on Python starting up. It needs PostgreSQL's programs, as the team tests do.
Ctrl-C ends it early, with the counts so far.
"""

import argparse
import random
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import closing, suppress
from itertools import cycle, islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from crash_faults import processes, run_announced
from crash_lake import Scene
from crashes.scenes import SCENES, PostgresExport
from team.servers import Postgres
from team.warehouse import Warehouse

from lakegate import LakegateError


def attempt(scene: Scene, patience: float | None) -> tuple[bool, float]:
    """Whether the command was still at work when its time was up, and for how long it ran."""
    scene.reset()
    ours, theirs = processes.Pipe(duplex=False)
    child = processes.Process(target=run_announced, args=(theirs, scene.command))
    child.start()
    theirs.close()
    with ours:
        ours.recv()
        began = time.monotonic()
        ours.poll(patience)
        child.kill()
        taken = time.monotonic() - began
        child.join()
        try:
            output = ours.recv()
        except EOFError:
            if child.exitcode == 1:
                raise RuntimeError(f"{scene.arguments} ended in a traceback") from None
            return True, taken
    if output.code:
        raise RuntimeError(output.text)
    return False, taken


def kill(scene: Scene, spans: dict[Scene, float], chance: random.Random) -> str:
    """Try until a kill finds the command at work. Returns what it left: old, new or failed."""
    while True:
        was_killed, taken = attempt(scene, chance.uniform(0, spans[scene]))
        # The span creeps up until a command outruns its kill, so the last moments are always in reach.
        spans[scene] = spans[scene] * 1.03 if was_killed else taken
        if was_killed:
            break
    try:
        return scene.check_interrupted()
    except (AssertionError, LakegateError):
        traceback.print_exc()
        return "failed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chance, left = random.Random(options.seed), Counter[tuple[str, str]]()
    with tempfile.TemporaryDirectory() as folder, closing(Postgres()) as server:
        scenes = {name: build(Path(folder, name)) for name, build in SCENES.items()}
        scenes["export postgres"] = PostgresExport(Path(folder, "export postgres"), Warehouse(server))
        spans = {scene: attempt(scene, None)[1] for scene in scenes.values()}
        with suppress(KeyboardInterrupt):
            for name, scene in islice(cycle(scenes.items()), options.kills):
                left[name, kill(scene, spans, chance)] += 1
                print(f"\r{left.total()} kills", end="", file=sys.stderr)
    failures = sum(left[name, "failed"] for name in scenes)
    print(f"\n{left.total()} kills; {failures} left a torn state or a job that could not be finished")
    for name, scene in scenes.items():
        states = ", ".join(f"{left[name, state]} {state}" for state in ("old", "new", "failed"))
        print(f"{name}: {states}; {len(scene.recovered)} different remains")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
