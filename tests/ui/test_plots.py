from uuid import uuid4

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lakegate import Measurement
from lakegate.ui.plots import HEIGHT, plot
from lakegate.ui.words import amount

VALUES = st.none() | st.floats()


def series(*values):
    return [Measurement("check", uuid4(), "label", "passed", "hold", False, *value) for value in values]


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.lists(st.tuples(VALUES, VALUES, VALUES), max_size=5))
def test_any_values_stay_inside_the_plot_and_in_order(values):
    if drawn := plot(series(*values)):
        heights = [point.y for point in sorted(drawn.points, key=lambda point: -point.value.measured)]
        assert heights == sorted(heights)
        assert all(0 <= y <= HEIGHT for y in [*heights, *(band.y for band in drawn.bands)])
        assert len(drawn.ticks) <= 6


def test_a_change_of_unit_is_drawn_on_a_log_scale_above_its_band():
    drawn = plot(series((100, None, None), (110, None, None), (110_000, 50, 200)))
    [band], (first, _, last) = drawn.bands, drawn.points
    assert drawn.is_log
    assert band.width == 100
    assert last.y < band.y < first.y < band.y + band.height


def test_values_that_differ_in_the_last_digit_can_be_drawn():
    assert len(plot(series((1e15, None, None), (1e15 + 0.125, None, None))).points) == 2
    assert len(plot(series((0.3, None, None), (0.1 + 0.2, None, None))).ticks) <= 6


@pytest.mark.parametrize(
    "value, check, limits, shown",
    [
        (100.4, "drift", (None, 100), "100.4"),
        (99.996, "drift", (100, None), "99.996"),
        (1234.4, "drift", (None, 100), "1,234"),
        (0.9996, "learned x.nulls", (), "99.96%"),
        (0.07, "learned keys", (None, 0.07), "7%"),
        (0.5, "learned keys.size", (), "0.5"),
    ],
)
def test_rounding_never_hides_a_breach(value, check, limits, shown):
    assert amount(value, check, *limits) == shown


def test_close_ticks_have_distinct_labels():
    ticks = plot(series((100.0, None, None), (100.4, None, None))).ticks
    assert [label for _, label in ticks] == ["100", "100.2", "100.4"]
