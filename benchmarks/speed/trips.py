"""One large CSV file with a few bad records, through Lakegate, a DuckDB script and Floe."""

import shutil
import sys

import duckdb
from peer_tools import NO_TELEMETRY, PEERS, environment
from timing import Figure, floor, fresh, lakegate, median, ratio, run, script

import lakegate as api

ROWS = 2_000_000
BAD = 400
TRIPS = PEERS / "trips"
FLOE = "import floe; floe.run('floe.yml')"
ACCEPTED = {"script": "accepted.parquet", "floe": "accepted/*.parquet"}
SUMMARY = "SELECT count(*), sum(trip_id), max(pickup)::TIMESTAMP, sum(fare::DECIMAL(9, 2)) FROM {}"
EUROPEAN = """
    strftime(pickup::TIMESTAMP, '%d.%m.%Y %H:%M:%S') AS pickup,
    replace(lat, '.', ',') AS lat, replace(lon, '.', ',') AS lon, replace(fare, '.', ',') AS fare"""


def measure(work, repeats):
    dirty, python = _dirty_file(work), environment(work, "trips") / "bin/python"
    ours, plain, floe, least = _costs(
        work,
        repeats,
        lakegate=(dirty, _gate),
        script=(dirty, lambda home: run(python, "script.py", cwd=home)),
        floe=(dirty, lambda home: run(python, "-c", FLOE, cwd=home, env=NO_TELEMETRY)),
        floor=(dirty, lambda home: floor("trips", home / "inbox", home)),
    )
    return [
        ratio(f"one CSV of {ROWS:,} rows, {BAD} of them bad / DuckDB script", ours.seconds, plain.seconds),
        ratio("the same in CPU seconds", ours.cpu_seconds, plain.cpu_seconds),
        ratio("that file / Floe", ours.seconds, floe.seconds),
        ratio("the floor / DuckDB script", least.seconds, plain.seconds),
        ratio("the floor / Floe", least.seconds, floe.seconds),
        Figure("its peak memory", f"{ours.peak_mb:,.0f} MB"),
    ]


def measure_european(work, repeats):
    files, trips = fresh(work / "trips-variants"), _dirty_file(work)
    sound = f"FROM read_csv('{trips}', all_varchar = true) WHERE pickup IS NOT NULL AND fare <> 'void'"
    copies = f"""
        COPY ({sound}) TO '{files}/clean.csv';
        COPY (SELECT * REPLACE ({EUROPEAN}) {sound})
        TO '{files}/european.csv' (DELIMITER ';', NEW_LINE '\\r\\n')"""
    # In a process of its own, since later runs would inherit this one's peak memory.
    script("import duckdb, sys; duckdb.execute(sys.argv[1])", copies)
    clean, dirty, european = _costs(
        work,
        repeats,
        clean=(files / "clean.csv", _gate),
        dirty=(trips, _gate),
        european=(files / "european.csv", _gate),
    )
    return [
        ratio("the file with its bad records / without", dirty.seconds, clean.seconds),
        ratio("without them, as a European export / as ISO", european.seconds, clean.seconds),
    ]


def _dirty_file(work):
    path = fresh(work / "trips-source") / "trips.csv"
    run(sys.executable, TRIPS / "gen.py", ROWS, path)
    return path


def _gate(home):
    return lakegate(home, "run")


def _costs(work, repeats, **cases):
    """The cost of each case, which is a file and a function of a folder that has it in its inbox."""
    names, costs, answers = list(cases), {name: [] for name in cases}, {}
    for turn in range(repeats):
        first = turn % len(names)  # No case is always the first, which finds the machine rested.
        for name in names[first:] + names[:first]:
            (file, go), home = cases[name], fresh(work / "trips")
            shutil.copytree(TRIPS, home, dirs_exist_ok=True)
            (fresh(home / "inbox") / "trips.csv").hardlink_to(file)
            costs[name].append(go(home))
            if name != "floor":  # It sets nothing aside.
                answers[name] = _summary(name, home)
    if len(set(answers.values())) != 1 or answers[names[0]][0] != ROWS - BAD:
        sys.exit(f"The accepted rows differ: {answers}")
    return [median(costs[name]) for name in names]


def _summary(name, home):
    if name in ACCEPTED:
        return duckdb.sql(SUMMARY.format(f"'{home / ACCEPTED[name]}'")).fetchall()[0]
    return tuple(api.open(home).sql(SUMMARY.format("refined.trips")).fetchall()[0])
