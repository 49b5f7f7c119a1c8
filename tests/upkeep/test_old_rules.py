"""A new reading rule never unpublishes."""

import pytest
from gating import with_formulas

from lakegate.readers import source

pytestmark = pytest.mark.slow

TEXTS = dict.fromkeys(["a", "b", "n"], "text")


@pytest.mark.parametrize(
    ("content", "feed"),
    [
        ("a,b,n\nx,y,1\nx,z,2\nx,,3\nw,v,5\n", {"columns": TEXTS}),
        ('a,b,n\n1,"y,2\n3,z,4\n5,w",6\n', {"columns": TEXTS}),
        ("a\n2026-10-25 02:30\n", {"columns": {"a": "timestamptz"}, "read": {"timezone": "CET"}}),
        (
            "a\n2026-07-01 12:00 PST\n",
            {"columns": {"a": {"type": "timestamptz", "formats": "%Y-%m-%d %H:%M %Z"}}},
        ),
        (
            "a,b\n2026-03-01T00:30Z,[]\n2026-01-01T00:00Z,[NaN]\n",
            {
                "columns": {"a": {"type": "timestamptz", "max": "2026-03-01 01:00:00"}, "b": "json"},
                "read": {"timezone": "CET"},
            },
        ),
        (with_formulas([["a", "b"], [1, ("=A2*10",)]]), {"columns": {"a": "int", "b": "int"}}),
    ],
    ids=["subtotal", "quote", "clock change", "abbreviation", "bound and JSON", "formula"],
)
def test_a_published_delivery_keeps_its_rows_blocks_no_edit_and_is_noted(project, monkeypatch, content, feed):
    project.define(f=feed)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(source, "LATEST_RULES", 1)
        assert project.send("f", "a.csv", content).published
    rows = project.rows("from refined.f")
    project.define(f=feed | {"derive": {"one": "1"}})
    project.cli("run")
    assert project.rows("select * exclude (one) from refined.f") == rows
    assert "would be held or read otherwise" in project.cli("verify", "--rebuild").text
