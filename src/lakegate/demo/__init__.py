"""A small project, and made-up files for it: some sound, some not."""

import os
import random
import shutil
from importlib.resources import as_file, files
from pathlib import Path

from lakegate.errors import UsageError

REGIONS = ("east", "west", "north", "south", "central")
SUBSCRIBERS = 200
MISREAD = "readings/readings_2026-06.csv"
CORRECTION = "corrections/readings_2026-06.csv"


def write_project(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not empty. Name a new folder: lakegate demo DIR")
    with as_file(files(__name__) / "project" / "lakegate.yaml") as definition:
        shutil.copytree(definition.parent, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)


def deliver_sound_months(folder: Path) -> None:
    """Fill the inbox. June is wrong by too little for any check; its correction is written apart."""
    for month in range(1, 7):
        text = _readings(month, extra=3 if month == 6 else 0)
        if month == 3:
            text = text.replace("index", "index_value", 1)
        if month == 4:
            text = text.replace(",north,", ", north ,", 4)
        _write(folder / f"inbox/readings_2026-{month:02d}.csv", text)
    _write(folder / CORRECTION, _readings(6))
    _write(folder / "inbox/surveys/2026-06-12.csv", _surveys())


def deliver_litres(folder: Path) -> None:
    _write(folder / "inbox/readings_2026-07.csv", _readings(7, scale=1000))


def _readings(month: int, scale: int = 1, extra: int = 0) -> str:
    lines = ["subscriber,period,region,index"]
    for number in range(1, SUBSCRIBERS + 1):
        meter = random.Random(number)
        index = meter.randint(10_000, 70_000) + sum(meter.randint(10, 45) for _ in range(month))
        lines.append(f"A{number:03d},2026-{month:02d},{REGIONS[number % 5]},{(index + extra) * scale}")
    return "\n".join(lines) + "\n"


def _surveys() -> str:
    dice = random.Random(12)
    lines = ["survey_id,agent_id,started_at,submitted_at,score"]
    for number, agent in enumerate(["fox"] * 14 + ["owl"] * 12 + ["wolf"] * 10 + [""], 1):
        is_rushed = agent == "wolf" and number % 2 == 0
        took = "00:09" if is_rushed else f"0{dice.randint(2, 8)}:{dice.randint(10, 59)}"
        start = f"2026-06-12 {9 + number // 6:02d}:{number % 6}"
        lines.append(f"S{number:03d},{agent},{start}0:00,{start}{took[1:]},{dice.randint(2, 5)}")
    return "\n".join(lines) + "\n"


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="\n")
    written = path.stat().st_mtime - 60  # So that the run need not wait for it to settle.
    os.utime(path, (written, written))
