"""Why a file cannot be read, and what a reader had to guess."""

from enum import unique

from lakegate.units.wording.templates import Code


@unique
class FileCode(Code):
    pass
