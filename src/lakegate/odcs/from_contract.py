"""Turning a contract into `lakegate.yaml`. Whatever the gate cannot enforce is listed."""

import os
import re
from pathlib import Path

from lakegate import checks
from lakegate.checks.audit import expose_this, scan_sql
from lakegate.engine import QueryError, Session, ident, syntax, typed_nulls
from lakegate.gate import contract_schema
from lakegate.odcs import quality
from lakegate.odcs.column_types import Options, column_type
from lakegate.odcs.columns import UTC_NAMES, translations
from lakegate.odcs.constants import TypedColumn
from lakegate.odcs.contract import (
    Contract,
    Element,
    Entity,
    Property,
    ServiceLevel,
    read_contract,
)
from lakegate.odcs.yaml_text import to_yaml
from lakegate.project import Feed, feed_table
from lakegate.project.document import escape_variables
from lakegate.project.fields import sql_type
from lakegate.storage import Storage
from lakegate.storage.stores import DiskStore

_TIME_UNITS = {"y": "year", "yr": "year", "yrs": "year", "mo": "month", "hr": "hour", "hrs": "hour"}
_SECTIONS = {"servers": "servers; point each feed's `files` at its data", "roles": "access roles"}


def import_contract(path: str | os.PathLike[str]) -> tuple[str, list[str]]:
    """Return a `lakegate.yaml` with a feed for each object of the contract, and what it leaves out."""
    path = Path(path)
    contract = read_contract(path)
    with syntax.confined_session(Storage(DiskStore(path.parent), path.parent)) as session:
        drafts: dict[str, _Draft] = {}
        for entity in contract.entities:
            name = _feed_name(entity.name, [taken.lower() for taken in drafts])
            drafts[name] = _Draft(name, entity, session)
        for draft in drafts.values():
            draft.relate(list(drafts.values()))
        not_enforced = [
            note for level in contract.sla_properties for note in _apply_service_level(level, drafts)
        ]
    not_enforced = [note for draft in drafts.values() for note in draft.not_enforced] + not_enforced
    not_enforced += [words for section, words in _SECTIONS.items() if contract.others.get(section)]
    return _text(
        contract, {name: draft.finished() for name, draft in drafts.items()}, not_enforced
    ), not_enforced


class _Draft:
    """One feed. Each rule is tried on the real gate before it is kept, so the result always loads."""

    def __init__(self, name: str, entity: Entity, session: Session) -> None:
        self.name, self.entity, self._session = name, entity, session
        self.not_enforced: list[str] = []
        self.options: Options = {"files": f"inbox/{name}/*", **_described(entity)}
        self.columns: dict[str, Options] = {}
        self._checks: list[Options] = []
        for field in entity.properties:
            self._declare(field)
        self._properties = [field for field in entity.properties if field.column in self.columns]
        self._arrange()
        for field in self._properties:
            self._constrain(field)
        rows = typed_nulls(
            tuple((column, sql_type(options["type"])) for column, options in self.columns.items())
        )
        session.define(feed_table(name), rows)

    def finished(self) -> Options:
        columns = {
            name: options if len(options) > 1 else options["type"] for name, options in self.columns.items()
        }
        return self.options | {
            key: section for key, section in (("columns", columns), ("checks", self._checks)) if section
        }

    def set(self, options: Options) -> bool:
        """Add options to the feed, unless they would make it unsound."""
        if is_sound := self._is_sound(self.options | options | {"columns": self.columns}):
            self.options |= options
        return is_sound

    def relate(self, drafts: list["_Draft"]) -> None:
        """Add the rules that may read the contract's other objects."""
        for rule in self.entity.quality:
            self._check(self.name, quality.describe(rule), quality.as_check(rule, self.entity, None))
        property_links = [
            ((field.name,), link.to) for field in self._properties for link in field.relationships
        ]
        for origin, to in property_links + [(link.origin, link.to) for link in self.entity.relationships]:
            columns = [self.column(re.split(r"[./]", name)[-1]) for name in origin]
            targets = [_target(reference, drafts) for reference in to]
            description = f"{', '.join(origin)} refers to {', '.join(to)}"
            if not columns or None in columns or None in targets or len(columns) != len(targets):
                self.not_enforced.append(f"{self.name}: {description}, which this contract does not describe")
                continue
            references = dict(zip(columns, targets, strict=True))
            self._keep({"name": description, "references": references})
            if len(columns) > 1:
                self.not_enforced.append(
                    f"{self.name}: {description} as a combination; each column is checked alone"
                )

    def column(self, name: str) -> str | None:
        return next((field.column for field in self._properties if field.answers_to(name)), None)

    def _declare(self, source: Property) -> None:
        column: Options = {"type": column_type(source), **({"required": True} if source.required else {})}
        if source.column.lower() != source.name.lower():
            column["aliases"] = [source.name]
        column |= _described(source) | source.lakegate_options
        if self._is_sound({"columns": {source.column: column}}, on_gate=bool(source.lakegate_options)):
            self.columns[source.column] = column
        else:
            self.not_enforced.append(
                f"{self.name}.{source.column}: the property, whose name or type a feed cannot take"
            )

    def _arrange(self) -> None:
        keyed = sorted(
            (field for field in self.entity.properties if field.primary_key),
            key=lambda field: field.primary_key_position,
        )
        split = sorted(
            (field for field in self._properties if field.partitioned),
            key=lambda field: field.partition_key_position,
        )
        if any(field.column not in self.columns for field in keyed):  # The rest may well repeat.
            self.not_enforced.append(f"{self.name}: the primary key, since a feed cannot take all of it")
        elif keyed:
            self.options["key"] = [field.column for field in keyed]
        self.options |= {"partition_by": split[0].column} if split else {}
        self.not_enforced += [
            f"{self.name}.{field.column}: partitioning by a second column" for field in split[1:]
        ]
        if not self.entity.properties:
            self.not_enforced.append(
                f"{self.name}: columns; the contract lists none, so each is added as text"
            )
        self._note_unknown_keys(self.name, self.entity)
        self._set_zone()
        lakegate_options = {
            key: value
            for key, value in self.entity.lakegate_options.items()
            if key not in ("files", "checks")
        }
        if lakegate_options and not self.set(lakegate_options):
            self.not_enforced.append(f"{self.name}: the Lakegate options {', '.join(lakegate_options)}")

    def _set_zone(self) -> None:
        """Set `read.timezone` if all the timestamps have one default zone, since a feed has only one."""
        zones = {
            str(field.logical_type_options.get("defaultTimezone", UTC_NAMES[0]))
            for field in self._properties
            if self.columns[field.column]["type"].startswith("timestamp")
        }
        if len(zones) == 1 and zones.isdisjoint(UTC_NAMES):
            self.set({"read": {"timezone": zones.pop()}})

    def _constrain(self, source: Property) -> None:
        name, where = source.column, f"{self.name}.{source.column}"
        zone = self.options.get("read", {}).get("timezone")
        column = TypedColumn(name, self.columns[name]["type"].lower(), zone, self._session)
        for description, how, caveat in translations(source, column):
            if isinstance(how, str):
                check = {"name": f"{name} {description}", "expect": f"{column.sql} IS NULL OR {how}"}
                self._check(where, description, check, caveat)
            elif how is None or not self._set_column(source, how):
                self.not_enforced.append(f"{where}: {description}")
            else:
                self._note(where, description, caveat)
        self._note_unknown_keys(where, source)
        if source.unique and self.options.get("key") != [name]:
            distinct = f"count({ident(name)}) = count(DISTINCT {ident(name)})"
            self._check(where, "unique", {"name": f"{name} unique", "expect": distinct})
            self.not_enforced.append(f"{where}: unique across deliveries; it is checked within each")
        for rule in source.quality:
            options = quality.column_options(rule, column)
            description, caveat = quality.describe(rule), quality.caveat(rule)
            if options and self._set_column(source, options):
                self._note(where, description, caveat)
            else:
                self._check(where, description, quality.as_check(rule, self.entity, column), caveat)

    def _set_column(self, source: Property, options: Options) -> bool:
        column = self.columns[source.column]
        # An export has an option twice if the standard's word for it loses its spelling.
        options = {key: value for key, value in options.items() if key not in source.lakegate_options}
        agrees = all(column.get(key, value) == value for key, value in options.items())
        if is_sound := agrees and self._is_sound({"columns": {source.column: column | options}}):
            column |= options
        return is_sound

    def _check(self, where: str, description: str, check: Options | None, caveat: str | None = None) -> None:
        if check and self._can_run(check):
            self._keep(check)
            self._note(where, description, caveat)
        else:
            self.not_enforced.append(f"{where}: {description}")

    def _note(self, where: str, description: str, caveat: str | None) -> None:
        if caveat:
            self.not_enforced.append(f"{where}: {description} in full; {caveat}")

    def _note_unknown_keys(self, where: str, element: Element) -> None:
        self.not_enforced += [f"{where}: `{key}`, which is not a known key" for key in element.unknown_keys]

    def _keep(self, check: Options) -> None:
        is_taken = any(kept.get("name") == check.get("name", "") for kept in self._checks)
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
    return next(name for name in names if name.lower() not in taken)


def _target(reference: str, drafts: list[_Draft]) -> str | None:
    """Return `layer.table.column` for `object.property` or `schema/object/properties/property`."""
    match = re.fullmatch(r"/?schema/([^/]+)/properties/([^/]+)|([^./]+)\.([^./]+)", reference)
    if not match:
        return None
    table, column = filter(None, match.groups())
    for draft in drafts:
        if draft.entity.answers_to(table) and (name := draft.column(column)):
            return f"{feed_table(draft.name)}.{name}"
    return None


def _apply_service_level(level: ServiceLevel, drafts: dict[str, _Draft]) -> list[str]:
    """Set `expect_every` for a frequency. Returns the level as a note if it is not enforced."""
    span = level.value if level.value_ext in (None, level.value) else f"{level.value} to {level.value_ext}"
    note, unit = f"service level: {level.name} {span} {level.unit}".rstrip(), level.unit.lower()
    if level.name.lower() not in ("frequency", "fy"):
        return [note]
    if unit == "m":
        return [f"{note}, which may be minutes or months; set `expect_every`"]
    every = f"{span} {_TIME_UNITS.get(unit, unit)}"
    is_enforced = True
    for element in level.element.split(","):
        table = element.strip().partition(".")[0]
        named = [draft for draft in drafts.values() if draft.entity.answers_to(table)]
        meant = named or (list(drafts.values()) if not table or len(drafts) == 1 else [])
        free = [draft for draft in meant if draft.options.get("expect_every", every) == every]
        is_enforced &= 0 < len(meant) == sum(draft.set({"expect_every": every}) for draft in free)
    return [] if is_enforced else [note]


def _text(contract: Contract, feeds: dict[str, Options], not_enforced: list[str]) -> str:
    lines = [f"From data contract {contract.id}, version {contract.version}."]
    lines += ["Not enforced:", *(f"- {note}" for note in not_enforced)] if not_enforced else []
    comments = "".join(
        f"# {''.join(character if character.isprintable() else ' ' for character in line)}\n"
        for line in lines
    )
    columns = (column for feed in feeds.values() for column in feed.get("columns", {}).values())
    has_masks = any(isinstance(column, dict) and "mask" in column for column in columns)
    return comments + "mask_key: ${MASK_KEY}\n" * has_masks + escape_variables(to_yaml({"feeds": feeds}))
