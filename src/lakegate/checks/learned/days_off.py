"""The days that people take off."""

from calendar import FRIDAY, MONDAY, THURSDAY, TUESDAY
from datetime import date, timedelta
from functools import lru_cache

_LONG_WEEKENDS: dict[int, tuple[int, ...]] = {
    MONDAY: (-2, -1, 0),
    TUESDAY: (-3, -2, -1, 0),
    THURSDAY: (0, 1, 2, 3),
    FRIDAY: (0, 1, 2),
}
"""By a holiday's weekday, the days off around it: the weekend, and a lone working day in between."""


def is_holiday(day: date) -> bool:
    """Whether much of Europe or North America is off work, on a holiday or the weekend that it lengthens.

    The first call loads the calendars, which is slow enough to show in a run. Ask only when it matters.
    """
    is_christmas_week = day.month == 12 and day.day >= 24
    return is_christmas_week or day in _days_off(day.year)


@lru_cache(maxsize=8)
def _days_off(year: int) -> frozenset[date]:
    import holidays

    years = (year - 1, year)  # A long weekend can begin in December.
    public_holidays = [
        *holidays.country_holidays("US", years=years),
        *holidays.financial_holidays("ECB", years=years),
    ]
    return frozenset(
        holiday + timedelta(offset)
        for holiday in public_holidays
        for offset in _LONG_WEEKENDS.get(holiday.weekday(), (0,))
    )
