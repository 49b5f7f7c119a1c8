"""A set of files that are published together or not at all."""

from typing import Self

from pydantic import Field, model_validator

from lakegate.project.fields import Definition, Misplaced, Names
from lakegate.project.transfer import Globs

SAME_NAME = "_file"


class FileSet(Definition):
    feeds: Names = Field(min_length=1)
    """Each must have a file before any is published."""
    match: str = SAME_NAME
    """SQL over `_file`. One sender's files with the same value belong together."""
    ready: Globs = ()
    """A glob of markers, matched in the same way. With it, a feed may have several parts in a set."""

    @model_validator(mode="after")
    def _can_be_completed(self) -> Self:
        if self.ready and self.match == SAME_NAME:
            problem = "`ready` needs a `match` that gives a marker and its files the same value"
            raise Misplaced(("ready",), f"{problem}, such as regexp_extract(_file, '\\d{{8}}')")
        return self
