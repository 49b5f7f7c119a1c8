"""Send SIGKILL to the command line at random moments, and check what is left each time.

    python benchmarks/kills.py --kills 300

Each round puts a small lake back as it was, starts `run`, `recall`, `recall --replace-with` or `gc` in a
process of its own and kills it. The lake must then show the old state or the new, finish the job and verify.
The process is forked with Lakegate already imported, so that no kill is wasted on Python starting up.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from crash_faults import processes, run_announced
from crash_lake import Scene

WEIGHTS = {"run": 4, "replace": 3, "recall": 2, "gc": 1}


def attempt(scene: Scene, patience: float | None) -> tuple[bool, float]:
    """Whether the command was still at work when its time was up, and for how long it ran."""
    scene.reset()
    ours, theirs = processes.Pipe(duplex=False)
    arguments = (theirs, scene.project.root, scene.arguments, scene.temporary)
    child = processes.Process(target=run_announced, args=arguments)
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
                raise RuntimeError(f"{scene.name} ended in a traceback") from None
            return True, taken
    if output.code:
        raise RuntimeError(output.text)
    return False, taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chance, left = random.Random(options.seed), Counter[tuple[str, str]]()
    with tempfile.TemporaryDirectory() as folder:
        scenes = {name: Scene(Path(folder, name), name) for name in WEIGHTS}
        spans = {name: attempt(scene, None)[1] for name, scene in scenes.items()}
        while left.total() < options.kills:
            [name] = chance.choices(list(WEIGHTS), list(WEIGHTS.values()))
            was_killed, taken = attempt(scenes[name], chance.uniform(0, spans[name]))
            # The span creeps up until a command outruns its kill, so the last moments are always in reach.
            spans[name] = spans[name] * 1.03 if was_killed else taken
            if was_killed:
                left[name, scenes[name].check_interrupted()] += 1
                print(f"\r{left.total()} kills", end="", file=sys.stderr)
    print(f"\n{left.total()} kills; none left a torn state or a job that could not be finished")
    for name, scene in scenes.items():
        states = ", ".join(
            f"{count} {state}" for (scene_name, state), count in sorted(left.items()) if scene_name == name
        )
        print(f"{name}: {states}; {len(scene.recovered)} different remains")


if __name__ == "__main__":
    main()
