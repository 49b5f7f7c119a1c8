"""A small project, and made-up files for it: some sound, some not."""

import io
import os
import random
import shutil
from importlib.resources import as_file, files
from pathlib import Path

from lakegate.errors import UsageError

SENDERS = ("east", "north", "south")
SUBSCRIBERS = 60
MISREAD = "readings/east/2026-06.csv"
CORRECTION = "corrections/2026-06.csv"
DATABASE = "lake/exports/lake.duckdb"

Reading = tuple[str, str, int]


def write_project(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not empty. Name a new folder: lakegate demo DIR")
    with as_file(files(__name__) / "project" / "lakegate.yaml") as definition:
        shutil.copytree(definition.parent, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)


def deliver_sound_months(folder: Path) -> None:
    """Fill the inbox. East's June is wrong by too little for any check; its correction is written apart."""
    for month in range(1, 7):
        for sender in SENDERS:
            _deliver(folder, sender, month, extra=3 if (sender, month) == ("east", 6) else 0)
    _write(folder / CORRECTION, _plain_csv(_readings("east", 6)))
    _write(folder / "inbox/surveys/2026-06-12.csv", _surveys())


def deliver_litres(folder: Path) -> None:
    """Deliver every sender's July, north's in litres."""
    for sender in SENDERS:
        _deliver(folder, sender, 7, scale=1000 if sender == "north" else 1)


def read_database(folder: Path) -> tuple[list[str], list[tuple[object, ...]]]:
    """Return the last two months from the export, read as a dashboard would: its header, and its rows."""
    import duckdb

    query = "pivot (from serving.summary where period >= '2026-06') on region using first(m3) order by period"
    with duckdb.connect(folder / DATABASE, read_only=True) as database:
        report = database.sql(query)
        return report.columns, report.fetchall()


def _deliver(folder: Path, sender: str, month: int, scale: int = 1, extra: int = 0) -> None:
    suffix, encode = {
        "east": ("csv", _plain_csv),
        "north": ("csv", _german_csv),
        "south": ("xlsx", _workbook),
    }[sender]
    content = encode(_readings(sender, month, scale, extra))
    _write(folder / f"inbox/readings/{sender}/2026-{month:02d}.{suffix}", content)


def _readings(sender: str, month: int, scale: int = 1, extra: int = 0) -> list[Reading]:
    readings = []
    for number in range(1, SUBSCRIBERS + 1):
        subscriber = f"{sender[0].upper()}{number:03d}"
        meter = random.Random(subscriber)
        index = meter.randint(10_000, 70_000) + sum(meter.randint(10, 45) for _ in range(month))
        readings.append((subscriber, f"2026-{month:02d}", (index + extra) * scale))
    return readings


def _plain_csv(readings: list[Reading]) -> bytes:
    lines = [f"{subscriber},{period},{index}" for subscriber, period, index in readings]
    return "\n".join(["subscriber,period,index", *lines, ""]).encode()


def _german_csv(readings: list[Reading]) -> bytes:
    lines = [f"{period};{subscriber};{index:,}".replace(",", ".") for subscriber, period, index in readings]
    return "\r\n".join(["Monat;Kunde;Zählerstand", *lines, ""]).encode("cp1252")


def _workbook(readings: list[Reading]) -> bytes:
    import xlsxwriter

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        for line, cells in enumerate([("Meter readings",), (), ("Subscriber", "Period", "Index"), *readings]):
            sheet.write_row(line, 0, cells)
    return content.getvalue()


def _surveys() -> bytes:
    dice = random.Random(12)
    lines = ["survey_id,agent_id,started_at,submitted_at,score"]
    for number, agent in enumerate(["fox"] * 14 + ["owl"] * 12 + ["wolf"] * 10 + [""], 1):
        is_rushed = agent == "wolf" and number % 2 == 0
        took = "00:09" if is_rushed else f"0{dice.randint(2, 8)}:{dice.randint(10, 59)}"
        start = f"2026-06-12 {9 + number // 6:02d}:{number % 6}"
        lines.append(f"S{number:03d},{agent},{start}0:00,{start}{took[1:]},{dice.randint(2, 5)}")
    return "\n".join([*lines, ""]).encode()


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    written = path.stat().st_mtime - 60  # So that the run need not wait for it to settle.
    os.utime(path, (written, written))
