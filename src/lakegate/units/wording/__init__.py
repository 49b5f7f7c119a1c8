"""Every reason's code and sentence."""

from lakegate.units.wording.checks import CheckCode
from lakegate.units.wording.drafts import DraftCode
from lakegate.units.wording.files import FileCode
from lakegate.units.wording.gate import GateCode
from lakegate.units.wording.runs import RunCode
from lakegate.units.wording.sheets import SheetCode
from lakegate.units.wording.templates import Code, fill, number, percent
from lakegate.units.wording.text import TextCode
from lakegate.units.wording.transfer import TransferCode
from lakegate.units.wording.values import ValueCode

__all__ = [
    "CheckCode",
    "Code",
    "DraftCode",
    "FileCode",
    "GateCode",
    "RunCode",
    "SheetCode",
    "TextCode",
    "TransferCode",
    "ValueCode",
    "code_named",
    "fill",
    "number",
    "percent",
]

_CODES = {code.name.lower(): code for area in Code.__subclasses__() for code in area}


def code_named(name: str) -> Code:
    return _CODES[name]
