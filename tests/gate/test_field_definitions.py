"""A contract must say where the fields are in a file whose header does not."""

import pytest
from pydantic import ValidationError

from lakegate.project import Feed

FIXED = {"format": "fixed"}
PLACED = {"id": {"at": "1-4"}}


def mistake(**feed):
    with pytest.raises(ValidationError) as raised:
        Feed.model_validate(feed)
    error = raised.value.errors()[0]["ctx"]["error"]
    return ".".join(error.path), str(error)


@pytest.mark.parametrize(
    ("feed", "place", "words"),
    [
        ({"read": {"header": False}}, "read.header", "`columns`"),
        ({"senders": {"a": {"read": {"header": False}}}}, "senders.a.read.header", "`columns`"),
        ({"read": FIXED}, "read.format", "`at`"),
        ({"read": FIXED, "columns": {"id": "int"}}, "read.format", "`at`"),
        ({"read": FIXED, "columns": {**PLACED, "n": {"required": True}}}, "columns.n", "`at`"),
        ({"read": FIXED, "columns": {**PLACED, "n": "int"}, "key": "n"}, "columns.n", "`at`"),
        (
            {"read": FIXED, "columns": {"id": "int"}, "senders": {"a": {"columns": PLACED}, "b": {}}},
            "senders.b.read.format",
            "`at`",
        ),
        ({"columns": PLACED}, "columns.id.at", "`read.format: fixed`"),
        ({"columns": PLACED, "senders": {"a": {}}}, "columns.id.at", "`read.format: fixed`"),
        (
            {"columns": PLACED, "senders": {"a": {"read": FIXED}, "b": {"columns": PLACED}}},
            "senders.b.columns.id.at",
            "`read.format: fixed`",
        ),
    ],
)
def test_fields_that_cannot_be_found_are_a_definition_error(feed, place, words):
    found_place, message = mistake(**feed)
    assert found_place == place
    assert words in message


@pytest.mark.parametrize(
    "feed",
    [
        {"read": FIXED, "columns": {**PLACED, "year": {"at": "1-2"}, "absent": "text"}},
        {"read": FIXED, "columns": {"id": "int"}, "senders": {"a": {"columns": PLACED}}},
        {"columns": PLACED, "senders": {"a": {"read": FIXED}, "b": {}}},
    ],
)
def test_spans_may_overlap_be_absent_or_come_from_a_sender(feed):
    assert Feed.model_validate(feed).for_sender("a").columns["id"].at == "1-4"
