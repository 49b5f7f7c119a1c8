"""Every reason's code and sentence."""

from lakegate.units.wording.checks import CheckCode
from lakegate.units.wording.files import FileCode
from lakegate.units.wording.gate import GateCode
from lakegate.units.wording.runs import RunCode
from lakegate.units.wording.templates import Code, fill, number, percent
from lakegate.units.wording.transfer import TransferCode

__all__ = [
    "CheckCode",
    "Code",
    "FileCode",
    "GateCode",
    "RunCode",
    "TransferCode",
    "code_named",
    "fill",
    "number",
    "percent",
]

_CODES = {
    code.name.lower(): code
    for area in (RunCode, FileCode, GateCode, CheckCode, TransferCode)
    for code in area
}


def code_named(name: str) -> Code:
    return _CODES[name]
