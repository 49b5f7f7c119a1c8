"""Every error that Lakegate raises on purpose, and helpers for wording them."""

import re
from collections.abc import Iterable, Sequence
from importlib.util import find_spec

_EXTRA_MODULES = {
    "dbt": ["dbt", "dbt_common"],
    "delta": ["deltalake"],
    "dlt": ["dlt"],
    "iceberg": ["pyiceberg"],
    "notify": ["apprise"],
    "openlineage": ["openlineage", "sqlglot"],
    "postgres": ["adbc_driver_postgresql"],
    "sftp": ["asyncssh"],
}


class LakegateError(Exception):
    """The root of all Lakegate errors. The text says what happened, where, and what to do next."""

    exit_code = 1


class UsageError(LakegateError):
    """The call was wrong: an unknown REF, a bad query, a missing extra. Nothing was changed."""

    exit_code = 2


class DefinitionError(UsageError):
    """`lakegate.yaml` or a model is wrong. The text starts with `file:line`."""


class RefusedError(LakegateError):
    """An approval cannot waive a failure, or an amendment would cause one. Nothing was changed."""

    exit_code = 3


class StorageError(LakegateError):
    """A file could not be written, or no location holds a sound copy of it."""


class DamagedError(StorageError):
    """Every copy of a stored file is missing or fails its checksum."""

    def __init__(self, message: str, location: str = "") -> None:
        super().__init__(message)
        self.location = location


class CatalogError(LakegateError):
    """The catalog could not be read or written."""


class ConflictError(CatalogError):
    """The lake changed after this work was planned. Nothing was committed."""


class UnknownOutcomeError(CatalogError):
    """The catalog went away during a commit and could not be asked whether it landed."""


class DirtyWarning(UserWarning):
    """A query read a table that was built on something since recalled, or that lacks a recalled unit."""


def missing_extra(extra: str, purpose: str) -> UsageError:
    """Return the error for an absent extra, with a command that installs it however Lakegate was installed.

    The command names the extra's own packages: on a package index, `lakegate` could be anyone's.
    """
    from importlib.metadata import distributions

    declared = next((package.requires or [] for package in distributions(name="lakegate")), [])
    marker = re.compile(rf"(.+); extra == .{extra}.")
    packages = [f'"{match[1]}"' for match in map(marker.fullmatch, declared) if match]
    how = f"Run: pip install {' '.join(packages)}"
    if not packages:  # It runs from a source folder, uninstalled.
        how = f'From Lakegate\'s source folder, run: pip install ".[{extra}]"'
    return UsageError(f"{purpose} needs the `{extra}` extra. {how}")


def require_extra(extra: str, purpose: str) -> None:
    """Raise UsageError, with the command that installs it, if an extra is not installed."""
    if not all(map(find_spec, _EXTRA_MODULES[extra])):
        raise missing_extra(extra, purpose)


def nearest(word: str, choices: Iterable[str], most: int = 1) -> list[str]:
    import difflib

    return difflib.get_close_matches(word, list(choices), n=most, cutoff=0.55)


def did_you_mean(word: str, choices: Iterable[str], most: int = 1) -> str:
    """Return a sentence naming the nearest choices, with a leading space; empty if none is near."""
    near = nearest(word, choices, most)
    return f" Did you mean {' or '.join(f'`{choice}`' for choice in near)}?" if near else ""


def redact(text: str) -> str:
    """Hide the credentials in any URL in `text`."""
    text = re.sub(r"(://[^/\s:@]*):\S*@", r"\1:***@", text)
    return re.sub(r"(?i)\b(\w*(?:password|token|secret|signature)\w*=)[^&;\s]+", r"\1***", text)


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def abridged(texts: Sequence[str], most: int) -> str:
    """Return the first few texts with commas between them, and how many more there are."""
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")
