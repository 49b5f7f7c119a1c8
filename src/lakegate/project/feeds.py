"""A feed's contract."""

from collections.abc import Mapping
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from lakegate.errors import did_you_mean
from lakegate.project.checks import Check, with_names
from lakegate.project.columns import FORMATS_NEED_A_TIME, Column
from lakegate.project.control import Control
from lakegate.project.fields import (
    Definition,
    Duration,
    Labels,
    Misplaced,
    Names,
    Scalar,
    Share,
)
from lakegate.project.learn import Learn, Learning, PinnedFault
from lakegate.project.mask_key import MaskKey
from lakegate.project.read import ReadOptions
from lakegate.project.senders import PLACEHOLDER, Sender, SenderColumn, Senders
from lakegate.project.transfer import Globs, Pgp, Sftp
from lakegate.units import digest

RESERVED_COLUMNS = frozenset(
    ["_delivery", "_file", "_line", "_as_of", "_reasons", "_record", "_valid_from", "_valid_to"]
)
INTERNAL_PREFIX = "_lg_"
"""Working columns start with this, so no user's column may."""


def _column(value: object) -> object:
    return {"type": value or "text"} if value is None or isinstance(value, str) else value


class Feed(Definition):
    files: Globs = ()
    """A glob or list of globs: local, in an object store or on an SFTP server. It may have `{sender}`."""
    renamed_from: str | None = None
    """Its former name, so that it keeps its history."""
    description: str | None = None
    publisher: str | None = None
    """Whom to contact about this feed's deliveries."""
    labels: Labels = Field(default_factory=dict)
    columns: dict[str, Annotated[Column, BeforeValidator(_column, json_schema_input_type=str | Column)]] = (
        Field(default_factory=dict)
    )
    derive: dict[str, Scalar] = Field(default_factory=dict)
    """Computed columns, in order. They may use `_file`, `_as_of`, `_sender`, `_member` and `_sheet`."""
    mode: Literal["append", "replace", "merge", "scd2"] = "append"
    key: Names = ()
    version_by: str | None = None
    """The column that orders a key's versions, ahead of delivery order."""
    track: Names = ()
    """For scd2: the columns whose change opens a version. All by default."""
    snapshot: bool = False
    """For merge and scd2: each delivery is complete, so an absent key is deleted."""
    delete_when: Scalar | None = None
    """For merge and scd2: SQL that is true for a row that deletes its key."""
    as_of: str | None = None
    """SQL over `_file` and `_sender` that gives a delivery's time."""
    partition_by: str | None = None
    sequence: Literal["day", "week", "month"] | None = None
    """Partitions are consecutive, so one that was never sent is a hole."""
    new_columns: Literal["add", "ignore", "hold"] = "add"
    max_quarantine: Share = 0.1
    """The share of records that row rules may turn away before the delivery is held."""
    on_repair: Literal["allow", "warn", "hold"] = "allow"
    allow_empty: bool = False
    resend: Literal["replaces", "follows"] | None = None
    """What new bytes under a published file's name do."""
    settle: Duration = timedelta(seconds=1)
    """How long a file must have been unchanged before it is taken."""
    learn: Learn = Field(default_factory=Learning)
    expect_every: Duration | None = None
    """Past it, `status` calls the feed late."""
    read: ReadOptions = Field(default_factory=ReadOptions)
    checks: tuple[Check, ...] = ()
    drill: tuple[PinnedFault, ...] = ()
    control: Control | None = None
    """Figures that the sender gives, to be compared with what was received."""
    sftp: Sftp | None = None
    pgp: Pgp | None = None
    senders: Senders = Field(default_factory=dict)
    """If any are listed, a file from another is held."""
    wait_for: Literal["any", "all"] = "any"
    """`all` keeps a partition back until every active sender has published it."""

    _mask_key: MaskKey | None = None

    @property
    def masked(self) -> tuple[str, ...]:
        """The declared columns that have a `mask`."""
        return tuple(name for name, column in self.columns.items() if column.mask)

    @property
    def mask_key(self) -> MaskKey | None:
        """The project's key. Only a feed with masks is given it."""
        return self._mask_key

    def with_mask_key(self, key: MaskKey) -> "Feed":
        keyed = Feed.model_construct(**{name: getattr(self, name) for name in Feed.model_fields})
        keyed._mask_key = key
        return keyed

    @property
    def has_senders(self) -> bool:
        return bool(self.senders) or any(PLACEHOLDER in pattern for pattern in self.files)

    @property
    def has_members(self) -> bool:
        return any(read.member for read in self._reads)

    @property
    def has_sheets(self) -> bool:
        """Whether a batch may have several sheets of one workbook."""
        return any(read.has_several_sheets for read in self._reads)

    @property
    def places(self) -> tuple[str, ...]:
        """The columns that, with `_line`, say where in its file a record is."""
        return ("_member",) * self.has_members + ("_sheet",) * self.has_sheets

    @property
    def _reads(self) -> tuple[ReadOptions, ...]:
        return (self.read, *(sender.read for sender in self.senders.values()))

    def accepts(self, sender: str) -> bool:
        """Whether it takes files from this sender, which is empty for a file that has none."""
        return not self.has_senders or (sender in self.senders if self.senders else bool(sender))

    def for_sender(self, name: str) -> "Feed":
        """Return the contract that a sender's files are read and judged by."""
        return self._by_sender.get(name, self._by_sender[""]) if self.senders else self

    @cached_property
    def _by_sender(self) -> dict[str, "Feed"]:
        shared: dict[str, Any] = {name: getattr(self, name) for name in Feed.model_fields}
        contracts = {}
        for name, sender in {"": Sender(), **self.senders}.items():
            settings = shared | sender.overrides(self.columns, self.read)
            settings["senders"] = {name: Sender()}
            if sender.sftp and self.sftp:
                settings["sftp"] = sender.sftp.over(self.sftp)
            if sender.pgp and self.pgp:
                settings["pgp"] = sender.pgp.over(self.pgp)
            contracts[name] = Feed.model_construct(**settings)
            contracts[name]._mask_key = self._mask_key
        return contracts

    @property
    def is_folded(self) -> bool:
        """Whether deliveries are folded into one state by key, rather than stacked."""
        return self.mode in ("merge", "scd2")

    def is_required(self, name: str) -> bool:
        """Whether a declared or derived column must have a value."""
        declared = self.columns[name].required if name in self.columns else None
        return name == self.version_by or (name in self.key if declared is None else declared)

    @cached_property
    def named_checks(self) -> tuple[Check, ...]:
        """The checks with their names, and with the columns' `values` filled in for `complete`."""
        checks = (self._with_values(check) for check in with_names(self.checks))
        return tuple(check.exempting(self.delete_when) if self.delete_when else check for check in checks)

    @cached_property
    def rows_fingerprint(self) -> str:
        """A digest of all that decides a delivery's accepted rows, checks aside."""
        columns: list[Any] = []
        for name, column in self.columns.items():
            non_default_settings = column.non_default_settings()
            non_default_settings.pop("description", None)
            columns.append((name, non_default_settings))
        names = ("mode", "key", "version_by", "snapshot", "as_of", "partition_by", "new_columns")
        settings = self.non_default_settings(*names, "read", "control", "delete_when")
        if self.has_senders:
            settings["senders"] = {
                name: dialect
                for name, sender in self.senders.items()
                if (dialect := sender.non_default_settings("columns", "read", "control"))
            }
        if any(column.mask == "hash" for column in self.columns.values()) and self._mask_key:
            settings["mask_key"] = self._mask_key.fingerprint
        return digest(columns, list(self.derive.items()), settings)

    def _with_values(self, check: Check) -> Check:
        if not check.complete:
            return check
        declared_values = {name: column.values for name, column in self.columns.items() if column.values}
        values = {
            name: value for name, value in (declared_values | check.wanted).items() if name in check.complete
        }
        return check.model_copy(update={"values": values})

    @model_validator(mode="after")
    def _columns_exist(self) -> Self:
        seen: set[str] = set()
        reserved = {*RESERVED_COLUMNS, "_sender" * self.has_senders, *self.places}
        for section in ("columns", "derive"):
            for name in getattr(self, section):
                if not name or name.lower() in reserved or name.lower().startswith(INTERNAL_PREFIX):
                    raise Misplaced((section, name), f"the column name `{name}` is reserved")
                if name.lower() in seen:
                    raise Misplaced((section, name), f"there is already a column `{name}`")
                seen.add(name.lower())
        known = [*self.columns, *self.derive]
        for option in ("key", "track", "version_by", "partition_by"):
            value = getattr(self, option) or ()
            for name in [value] if isinstance(value, str) else value:
                if name not in known:
                    problem = f"`{name}` is not in `columns` or `derive`.{did_you_mean(name, known)}"
                    raise Misplaced((option,), problem)
        with_names(self.checks)
        return self

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        needs = [
            ("mode", self.is_folded and not self.key, "a `key`"),
            ("version_by", self.version_by and not self.key, "a `key`"),
            ("track", self.track and self.mode != "scd2", "`mode: scd2`"),
            ("snapshot", self.snapshot and not self.is_folded, "`mode: merge` or `mode: scd2`"),
            ("delete_when", self.delete_when and not self.is_folded, "`mode: merge` or `mode: scd2`"),
            ("sequence", self.sequence and not self.partition_by, "`partition_by`"),
            ("wait_for", self.wait_for == "all" and not self.has_senders, f"`senders`, or {PLACEHOLDER}"),
            ("wait_for", self.wait_for == "all" and not self.partition_by, "`partition_by`"),
            ("max_quarantine", self.max_quarantine > 1, "a share of at most 100%"),
        ]
        for option, unmet, need in needs:
            if unmet:
                raise Misplaced((option,), f"this `{option}` needs {need}")
        return self

    @model_validator(mode="after")
    def _senders_fit(self) -> Self:
        for pattern in self.files if self.has_senders else ():
            if PLACEHOLDER not in pattern:
                raise Misplaced(
                    ("files",),
                    f"`{pattern}` does not say who sends its files. Put {PLACEHOLDER} in it, "
                    "or move it to one sender's `files`",
                )
        for name, sender in self.senders.items():
            if (sender.max_quarantine or 0) > 1:
                raise Misplaced(("senders", name, "max_quarantine"), "this needs a share of at most 100%")
            for column, own in sender.columns.items():
                path = ("senders", name, "columns", column)
                if column not in self.columns:
                    problem = f"`{column}` is not in the feed's `columns`."
                    raise Misplaced(path, problem + did_you_mean(column, self.columns))
                if own.formats and not self.columns[column].is_time:
                    raise Misplaced((*path, "formats"), FORMATS_NEED_A_TIME)
        return self

    @model_validator(mode="after")
    def _fields_can_be_found(self) -> Self:
        for name, sender in self.senders.items():
            _require_named_fields(self.for_sender(name), ("senders", name))
            if self.for_sender(name).read.format != "fixed":
                _refuse_spans(sender.columns, ("senders", name))
        if not self.senders:
            _require_named_fields(self, ())
        if not any(read.format == "fixed" for read in self._reads):
            _refuse_spans(self.columns, ())
        return self


def _require_named_fields(contract: Feed, path: tuple[str, ...]) -> None:
    """Where no header names a file's fields, the contract must."""
    read, columns = contract.read, contract.columns
    if read.header is False and not columns:
        problem = "with no header, the fields are the declared `columns`; list them in the file's order"
        raise Misplaced((*path, "read", "header"), problem)
    if read.format != "fixed":
        return
    if not any(column.at for column in columns.values()):
        problem = "`fixed` needs each column's characters; give the columns an `at`, such as `at: 9-16`"
        raise Misplaced((*path, "read", "format"), problem)
    for name, column in columns.items():
        if contract.is_required(name) and not column.at:
            problem = f"`{name}` is required, so `read.format: fixed` needs its `at`, such as `at: 9-16`"
            raise Misplaced((*path, "columns", name), problem)


def _refuse_spans(columns: Mapping[str, Column | SenderColumn], path: tuple[str, ...]) -> None:
    for name, column in columns.items():
        if column.at:
            problem = "`at` is for fixed-width files; set `read.format: fixed`, or remove it"
            raise Misplaced((*path, "columns", name, "at"), problem)
