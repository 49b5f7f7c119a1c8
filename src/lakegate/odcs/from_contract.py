"""Turning a contract into `lakegate.yaml`. Whatever the gate cannot enforce is listed."""

import io
import os
import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from lakegate import checks
from lakegate.checks.audit import expose_this, scan_sql
from lakegate.engine import QueryError, Session, ident, syntax, typed_nulls
from lakegate.gate import contract_schema
from lakegate.odcs import quality
from lakegate.odcs.columns import Options, column_type, translations
from lakegate.odcs.contract import (
    Contract,
    Element,
    Entity,
    Promise,
    Property,
    escape_variables,
    read_contract,
)
from lakegate.project import Feed, feed_table
from lakegate.project.fields import sql_type
from lakegate.storage import Storage
from lakegate.storage.stores import DiskStore

_TIME_UNITS = {"y": "year", "yr": "year", "mo": "month", "hr": "hour"}
_SECTIONS = {"servers": "servers; point each feed's `files` at its data", "roles": "access roles"}


def import_contract(path: str | os.PathLike[str]) -> tuple[str, list[str]]:
    """A `lakegate.yaml` with a feed for each object of the contract, and what it leaves out."""
    path = Path(path)
    contract = read_contract(path)
    with syntax.confined_session(Storage(DiskStore(path.parent), path.parent)) as session:
        drafts: dict[str, _Draft] = {}
        for entity in contract.entities:
            name = _feed_name(entity.name, [each.lower() for each in drafts])
            drafts[name] = _Draft(name, entity, session)
        for draft in drafts.values():
            draft.relate(list(drafts.values()))
        left = [note for promise in contract.sla_properties for note in _promise(promise, drafts)]
    left = [note for draft in drafts.values() for note in draft.left] + left
    left += [words for section, words in _SECTIONS.items() if contract.others.get(section)]
    return _text(contract, {name: draft.finished() for name, draft in drafts.items()}, left), left


class _Draft:
    """One feed. Each rule is tried on the real gate before it is kept, so the result always loads."""

    def __init__(self, name: str, entity: Entity, session: Session) -> None:
        self.name, self.entity, self._session = name, entity, session
        self.left: list[str] = []
        self.options: Options = {"files": f"inbox/{name}/*", **_described(entity)}
        self.columns: dict[str, Options] = {}
        self._checks: list[Options] = []
        for each in entity.properties:
            self._declare(each)
        self._properties = [each for each in entity.properties if each.column in self.columns]
        self._arrange()
        for each in self._properties:
            self._constrain(each)
        rows = typed_nulls(tuple((column, sql_type(each["type"])) for column, each in self.columns.items()))
        session.define(feed_table(name), rows)

    def finished(self) -> Options:
        columns = {name: each if len(each) > 1 else each["type"] for name, each in self.columns.items()}
        return self.options | {key: v for key, v in (("columns", columns), ("checks", self._checks)) if v}

    def set(self, options: Options) -> bool:
        """Add options to the feed, unless they would make it unsound."""
        if is_sound := self._is_sound(self.options | options | {"columns": self.columns}):
            self.options |= options
        return is_sound

    def relate(self, drafts: list["_Draft"]) -> None:
        """Add the rules that may read the contract's other objects."""
        for rule in self.entity.quality:
            self._check(self.name, quality.describe(rule), quality.as_check(rule, self.entity, None))
        own = [((each.name,), link.to) for each in self._properties for link in each.relationships]
        for origin, to in own + [(link.origin, link.to) for link in self.entity.relationships]:
            columns = [self.column(re.split(r"[./]", each)[-1]) for each in origin]
            targets = [_target(each, drafts) for each in to]
            said = f"{', '.join(origin)} refers to {', '.join(to)}"
            if None in columns or None in targets or len(columns) != len(targets):
                self.left.append(f"{self.name}: {said}, which this contract does not describe")
                continue
            references = dict(zip(columns, targets, strict=True))
            self._keep({"name": said, "references": references})
            if len(columns) > 1:
                self.left.append(f"{self.name}: {said} as a combination; each column is checked alone")

    def column(self, name: str) -> str | None:
        return next((each.column for each in self._properties if each.answers_to(name)), None)

    def _declare(self, source: Property) -> None:
        column: Options = {"type": column_type(source), **({"required": True} if source.required else {})}
        if source.column.lower() != source.name.lower():
            column["aliases"] = [source.name]
        column |= _described(source) | source.ours
        if self._is_sound({"columns": {source.column: column}}, on_gate=bool(source.ours)):
            self.columns[source.column] = column
        else:
            self.left.append(
                f"{self.name}.{source.column}: the property, whose name or type a feed cannot take"
            )

    def _arrange(self) -> None:
        keyed = sorted((p for p in self._properties if p.primary_key), key=lambda p: p.primary_key_position)
        split = sorted((p for p in self._properties if p.partitioned), key=lambda p: p.partition_key_position)
        self.options |= {"key": [each.column for each in keyed]} if keyed else {}
        self.options |= {"partition_by": split[0].column} if split else {}
        self.left += [f"{self.name}.{each.column}: partitioning by a second column" for each in split[1:]]
        if not self.entity.properties:
            self.left.append(f"{self.name}: columns; the contract lists none, so each is added as text")
        ours = {key: value for key, value in self.entity.ours.items() if key not in ("files", "checks")}
        if ours and not self.set(ours):
            self.left.append(f"{self.name}: the Lakegate options {', '.join(ours)}")

    def _constrain(self, source: Property) -> None:
        name, where = source.column, f"{self.name}.{source.column}"
        for said, how in translations(source, self.columns[name]["type"]):
            if isinstance(how, str):
                self._check(
                    where, said, {"name": f"{name} {said}", "expect": f"{ident(name)} IS NULL OR {how}"}
                )
            elif how is None or not self._set_column(name, how):
                self.left.append(f"{where}: {said}")
        if source.unique and self.options.get("key") != [name]:
            distinct = f"count({ident(name)}) = count(DISTINCT {ident(name)})"
            self._check(where, "unique", {"name": f"{name} unique", "expect": distinct})
            self.left.append(f"{where}: unique across deliveries; it is checked within each")
        for rule in source.quality:
            options = quality.column_options(rule)
            if not (options and self._set_column(name, options)):
                self._check(where, quality.describe(rule), quality.as_check(rule, self.entity, name))

    def _set_column(self, name: str, options: Options) -> bool:
        column = self.columns[name]
        agrees = all(column.get(key, value) == value for key, value in options.items())
        if is_sound := agrees and self._is_sound({"columns": {name: column | options}}):
            column |= options
        return is_sound

    def _check(self, where: str, said: str, check: Options | None) -> None:
        if check and self._can_run(check):
            self._keep(check)
        else:
            self.left.append(f"{where}: {said}")

    def _keep(self, check: Options) -> None:
        is_taken = any(each.get("name") == check.get("name", "") for each in self._checks)
        self._checks.append(
            check | {"name": f"{check['name']} ({len(self._checks) + 1})"} if is_taken else check
        )

    def _is_sound(self, options: Options, on_gate: bool = True) -> bool:
        try:
            feed = Feed.model_validate(options)
            if on_gate:
                contract_schema(self._session, feed)
        except (ValueError, QueryError):
            return False
        return True

    def _can_run(self, options: Options) -> bool:
        try:
            feed = Feed.model_validate(self.options | {"columns": self.columns, "checks": [options]})
            [check] = feed.named_checks
            if sql := checks.rules.statement(check):
                syntax.require_pure(sql)
            rows = typed_nulls(contract_schema(self._session, feed))
            self._session.rows(f"CREATE OR REPLACE VIEW {checks.BATCH} AS {rows}")
            expose_this(self._session)
            self._session.schema(scan_sql([check])[0])
        except (ValueError, QueryError):
            return False
        return True


def _described(element: Element) -> Options:
    return {"description": element.description} if element.description else {}


def _feed_name(name: str, taken: list[str]) -> str:
    base = re.sub(r"^(?=\d|$)", "feed_", re.sub(r"\W+", "_", name).strip("_"))
    names = [base, *(f"{base}_{number}" for number in range(2, len(taken) + 2))]
    return next(each for each in names if each.lower() not in taken)


def _target(reference: str, drafts: list[_Draft]) -> str | None:
    """`object.property` or `schema/object/properties/property`, as `layer.table.column`."""
    found = re.fullmatch(r"/?schema/([^/]+)/properties/([^/]+)|([^./]+)\.([^./]+)", reference)
    if not found:
        return None
    table, column = filter(None, found.groups())
    for draft in drafts:
        if draft.entity.answers_to(table) and (name := draft.column(column)):
            return f"{feed_table(draft.name)}.{name}"
    return None


def _promise(promise: Promise, drafts: dict[str, _Draft]) -> list[str]:
    if promise.name.lower() in ("frequency", "fy"):
        table = promise.element.partition(".")[0]
        named = [each for each in drafts.values() if each.entity.answers_to(table)]
        meant = named or (list(drafts.values()) if not table or len(drafts) == 1 else [])
        every = f"{promise.value} {_TIME_UNITS.get(promise.unit, promise.unit)}"
        if meant and all(each.set({"expect_every": every}) for each in meant):
            return []
    return [f"service level: {promise.name} {promise.value} {promise.unit}".rstrip()]


def _text(contract: Contract, feeds: dict[str, Options], left: list[str]) -> str:
    lines = [f"From data contract {contract.id}, version {contract.version}."]
    lines += ["Not enforced:", *(f"- {each}" for each in left)] if left else []
    comments = "".join(f"# {''.join(c if c.isprintable() else ' ' for c in line)}\n" for line in lines)
    return comments + escape_variables(to_yaml({"feeds": feeds}))


def to_yaml(value: dict[str, Any]) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 4096
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(value, text)
    return text.getvalue()
