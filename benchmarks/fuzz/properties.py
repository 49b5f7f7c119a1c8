"""What must be true of any input, at the row gate and in a lake. A breach raises AssertionError."""

import json
import re
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from gating import Gate, Outcome
from projects import Project, cli

from benchmarks.fuzz.cases import Case

_RAW_ERROR = re.compile(
    r"it is damaged or cut short \(|\w+ Error:|Traceback|cut short \(\)|_lg_|\(\d+\)\. Ask"
    r"|index out of|unwrap\(\)|attempt to|NoneType|codec can't|invalid literal|object (has|is) no|\(\w+\(\)"
)
"""The engine's words for text that it should never have been given, and the slips of Python and Rust."""
_SMALL_PIECES = {
    "text.CHUNK": 509,
    "json_documents.CHUNK": 7,
    "xlsx_markup.CHUNK": 61,
    "csv_grammar._BLOCK": 97,
    "csv_source._LARGE_FILE": 0,
}


def in_small_pieces() -> ExitStack:
    """Return a context in which small files meet the seams and the shortcuts of large ones."""
    stack = ExitStack()
    for name, size in _SMALL_PIECES.items():
        stack.enter_context(patch(f"lakegate.readers.{name}", size))
    return stack


def check_gate(gate: Gate, case: Case) -> Outcome:
    outcome = gate(case.content, sidecar=case.sidecar, **case.feed)
    for text in (json.dumps(outcome.findings.detected, ensure_ascii=False), *outcome.holds.values()):
        text.encode()  # The catalog must be able to store it.
    for result in outcome.results.values():
        assert not _RAW_ERROR.search(result.message), f"a raw error is the reason: {result.message}"
    assert outcome.holds or not case.must_be_held, "it was not held"
    if "readable" in outcome.holds:
        return outcome
    gated = outcome.gated
    quarantine = outcome.read(gated.quarantine, select="columns(lambda name: name <> '_sheet')")
    assert len(quarantine) == gated.quarantined, "the quarantine is not as large as is said"
    assert all(reasons and record is not None for _, reasons, record in quarantine), "no reason or record"
    assert len({line for line, _, _ in quarantine}) == len(quarantine), "a line is quarantined twice"
    if not outcome.holds:
        assert case.records in (None, gated.received), f"{gated.received} records, not {case.records}"
        if (case.rows or case.invalid) and "encoding" not in outcome.results:
            _check_values(case, outcome, "\n".join(record for _, _, record in quarantine))
    return outcome


def _check_values(case: Case, outcome: Outcome, quarantined: str) -> None:
    names = list(case.feed["columns"])
    select = ", ".join(f'"{name}"' for name in names)
    published: dict[int, list[dict]] = {}
    for values in outcome.read(*(unit.file for unit in outcome.gated.units), select=select):
        row = dict(zip(names, values, strict=True))
        published.setdefault(row["id"], []).append(row)
    for row in case.rows:
        if found := published.get(row["id"]):
            assert row in found, f"a wrong value: {found[0]} for {row}"
        else:
            assert str(row["id"]) in quarantined, f"a record is lost: {row}"
    for key in case.invalid:
        assert key not in published, f"an invalid record is published: {published[key][0]}"


def check_lake(folder: Path, case: Case, outcome: Outcome) -> None:
    """Check that `run`, `show`, `status` and the tables tell what the gate did."""
    project = Project(folder, {"threads": 1})
    project.define(f=case.feed | {"max_quarantine": "100%"})
    project.drop("f", "sent.dat", case.content)
    if case.sidecar is not None:
        project.drop("f", "sent.dat.ctl", case.sidecar)
    for command in (["run"], ["show", "f/sent.dat"], ["show", "f/sent.dat", "--json"], ["status"]):
        said = cli("-C", folder, *command)
        assert said.code in (0, 3) and "Traceback" not in said.err, (
            f"{command[0]} exits with {said.code}: {said.text}"
        )
    [delivery], gated = project.lake.deliveries(), outcome.gated
    states = ("held",) if outcome.holds else ("held", "published")  # The batch gate has checks of its own.
    assert delivery.state in states, f"it is {delivery.state}"
    counts = (delivery.rows_received, delivery.rows_accepted, delivery.rows_quarantined)
    assert counts == (gated.received, gated.accepted, gated.quarantined), f"the lake counts {counts}"
    if delivery.state == "published":
        stored = tuple(
            len(project.rows(f"SELECT columns(*)::VARCHAR FROM {layer}.f"))
            for layer in ("raw", "refined", "quarantine")
        )
        assert stored == counts, f"the tables have {stored} rows, not {counts}"
