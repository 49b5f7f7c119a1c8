"""The same replay through a real project, with no faults injected."""

import json
from pathlib import Path

import lakegate
from benchmarks.detection.feeds import Replay


def held_in_a_project(replay: Replay, folder: Path) -> list[str]:
    """Return the deliveries that learned checks hold, approving at once all but the known incidents."""
    (folder / "lakegate.yaml").write_text(json.dumps({"feeds": {"feed": replay.contract}}), encoding="utf-8")
    lake, held = lakegate.open(folder), []
    for name, content in replay.deliveries.items():
        (folder / name).write_bytes(content)
        for delivery in lake.ingest("feed", folder / name).held:
            if delivery.file != name:
                continue
            if any(check.holds and check.name.startswith("learned") for check in delivery.checks):
                held.append(name)
            if name not in replay.incidents:
                lake.approve(delivery.ref, reason="sound")
    return held
