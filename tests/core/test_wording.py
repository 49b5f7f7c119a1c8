"""Reasons' codes, which the catalog stores by name."""

from lakegate.units import Reason
from lakegate.units.wording import Code, percent


def test_every_code_comes_back_from_its_stored_name():
    codes = [code for area in Code.__subclasses__() for code in area]
    assert len(codes) > 100
    assert [Reason.from_json(Reason(code).to_json()).code for code in codes] == codes


def test_nearly_all_does_not_read_as_all():
    assert [percent(share) for share in (0.9994, 0.9996, 1)] == ["99.9%", "99.96%", "100%"]
