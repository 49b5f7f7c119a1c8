"""Sizes in `lakegate.yaml` and the environment."""

import pytest

from lakegate.project.fields import parse_size


@pytest.mark.parametrize(
    ("text", "size"),
    [
        (4096, 4096),
        ("10 B", 10),
        ("1.5k", 1_500),
        ("500MB", 500_000_000),
        ("2 gb", 2_000_000_000),
        ("2gi", 2 * 2**30),
        ("0.5TiB", 2**39),
    ],
)
def test_a_size_is_read(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["1,5GB", "2GB or so", "-5", "8gbit", "1e3", "GB", ""])
def test_text_that_is_not_wholly_a_size_is_refused(text):
    with pytest.raises(ValueError, match="is not a size"):
        parse_size(text)
