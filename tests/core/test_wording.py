"""Reasons' codes, which the catalog stores by name."""

from lakegate.units import Reason
from lakegate.units.wording import Code


def test_every_code_comes_back_from_its_stored_name():
    codes = [code for area in Code.__subclasses__() for code in area]
    assert len(codes) > 100
    assert [Reason.from_json(Reason(code).to_json()).code for code in codes] == codes
