"""Format 1 as the upgrade reads it: its tables, once they are set aside, and the JSON in them.

A field that had its default value is absent from the JSON.
"""

import json
import re
from datetime import datetime
from typing import Any

from sqlalchemy import Boolean, TableClause, Text, column, table

from lakegate.catalog.schema import AnyText, Moment
from lakegate.units import (
    Audit,
    CheckResult,
    DataFile,
    Decision,
    Findings,
    GateResult,
    Hole,
    Layout,
    Reason,
    Schema,
    TableState,
    Tally,
    Unit,
)
from lakegate.units.wording import CheckCode, GateCode, RunCode

Json = dict[str, Any]

PREFIX = "former_lakegate_"
_HEADLESS = ("none of the declared columns is there", "looks like a record")
_TYPES: dict[str, Any] = {
    **dict.fromkeys(["time", "arrived", "place", "as_of", "published_time", "recall_time"], Moment),
    **dict.fromkeys(["closed", "is_dirty", "is_collected"], Boolean),
    **dict.fromkeys(["partition", "subject"], AnyText),
    **dict.fromkeys(["location", "name"], Text),
}


def _table(name: str, columns: str) -> TableClause:
    return table(PREFIX + name, *(column(name, _TYPES.get(name)) for name in columns.split()))


commits = _table("commits", "id time action actor reason tables")
events = _table("events", "id time actor action subject reason unit_id commit_id")
datasets = _table("datasets", "name id publisher labels standing")
shapes = _table("shapes", "dataset commit_id shape")
units = _table(
    "units",
    "id dataset partition kind location sha256 size rows schema recipe commit_id is_dirty "
    "publisher published_time labels recall_time is_collected measures",
)
spans = _table("spans", "unit_id first_commit end_commit dataset")
deliveries = _table(
    "deliveries",
    "id feed name location sha256 size arrived place as_of state reason commit_id corrects closed waived "
    "gate_key gated judged_on",
)
findings = _table("findings", "delivery_id findings")
checks = _table("checks", "unit_id position time result")
marks = _table("marks", "mark")
notes = _table("notes", "name value")

REPLACED = (commits, events, datasets, shapes, units, spans, deliveries, findings, checks, marks, notes)
"""The other tables are the same in format 2."""


def to_reason(text: str | None, is_given: bool) -> Reason | None:
    """Wrap a stored sentence. Unless a person gave it, it may quote a cell."""
    if is_given:
        return Reason.given(text)
    return None if text is None else Reason.quoting(text)


def _check_reason(message: str) -> Reason:
    cause = message.removeprefix("skipped: ")
    return Reason.quoting(message) if cause == message else Reason.of(CheckCode.CHECK_SKIPPED, cause=cause)


def to_check_result(stored: Json) -> CheckResult:
    changed = {
        "reason": _check_reason(stored.get("message", "")),
        "sample": tuple(stored.get("sample", ())),
        "evidence": _file(stored.get("evidence")),
        "suspects": tuple(stored.get("suspects", ())),
    }
    fields: Json = {name: value for name, value in stored.items() if name != "message"} | changed
    return CheckResult(**fields)


def to_gate_result(text: str, batch_id: str, feed: str) -> GateResult:
    stored = json.loads(text)
    dataset, columns = f"refined.{feed}", _schema(stored.get("schema", ()))
    parts = stored.pop("parts", ())
    changed = {
        "schema": columns,
        "added": _schema(stored.get("added", ())),
        "named": tuple(stored.get("named", ())),
        "units": tuple(
            Unit(
                part["id"],
                dataset,
                part["partition"],
                "rows",
                DataFile(**part["file"]),
                columns,
                batch=batch_id,
            )
            for part in parts
        ),
        **{name: _file(stored.get(name)) for name in ("quarantine", "dropped", "kept_keys")},
    }
    return GateResult(**stored | changed)


def to_findings(text: str | None) -> Findings:
    stored = json.loads(text or "{}")
    audit = stored.get("audit", {})
    return Findings(
        detected=stored.get("detected", {}),
        absent=tuple(stored.get("absent", ())),
        undeclared=tuple(stored.get("undeclared", ())),
        repairs=_tally(stored.get("repairs", {})),
        reasons=_tally(stored.get("reasons", {})),
        audit=Audit(tuple(map(to_check_result, audit.get("results", ()))), audit.get("measures", {})),
        profile=stored.get("profile"),
    )


def was_headless(findings: Findings) -> bool:
    """Whether the row gate found that the header may be a record."""
    messages = (result.message for result in findings.audit.results if result.name == "schema")
    return any(words in message for message in messages for words in _HEADLESS)


def to_table_state(text: str) -> TableState:
    stored = json.loads(text)
    if layout := stored.get("layout"):
        names = {name: tuple(layout.get(name, ())) for name in ("key", "track")}
        layout = Layout(**layout | names | {"schema": _schema(layout["schema"])})
    return TableState(
        layout=layout,
        since=datetime.fromisoformat(stored["since"]) if stored.get("since") else None,
        checks_key=stored.get("checks_key", ""),
        holes={partition: Hole(**hole) for partition, hole in stored.get("holes", {}).items()},
        refusals=tuple(map(to_check_result, stored.get("refusals", ()))),
    )


def to_decision(text: str) -> Decision:
    mark = json.loads(text)
    kind: Any = "withdrawal" if mark["kind"] == "withdrawn" else mark["kind"]
    return Decision(kind, mark["table"], mark["partition"], mark.get("value", ""), mark.get("delivery"))


def _tally(counts: dict[str, int]) -> Tally:
    return tuple((_tallied_reason(words), count) for words, count in counts.items())


def _tallied_reason(words: str) -> Reason:
    """These quote no cell. Repairs to the header get their codes, by which they are shown apart."""
    if alias := re.fullmatch(r"`(.*)` read as (.*), by alias", words, re.DOTALL):
        return Reason.of(GateCode.READ_BY_ALIAS, alias[2], header=alias[1])
    if words == "headers matched despite case, spacing or punctuation":
        return Reason(GateCode.HEADERS_RESPELLED)
    return Reason.of(RunCode.TEXT, text=words)


def _file(stored: Json | None) -> DataFile | None:
    return DataFile(**stored) if stored else None


def _schema(stored: list[list[str]]) -> Schema:
    return tuple((name, sql_type) for name, sql_type in stored)
