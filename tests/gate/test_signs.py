"""Headers that differ only by a sign stay different columns."""

import pytest

TWINS = {"change": "int", "change_pct": "int"}


@pytest.mark.parametrize(
    "content", ["Change,Change (%)\n7,2\n", "change %,CHANGE\n2,7\n", '{"change%": 2, "change": 7}']
)
@pytest.mark.parametrize(
    "columns", [TWINS, {"change": "int", "change_2": {"type": "int", "aliases": ["Change (%)"]}}]
)
def test_each_finds_its_column_in_any_order(gate, content, columns):
    outcome = gate(content, columns)
    assert (outcome.rows, outcome.holds) == ([("7", "2")], {})


def test_aliases_may_differ_by_a_sign_alone(gate):
    columns = {"young": {"aliases": ["Age <18"]}, "old": {"aliases": ["Age >18"]}}
    gate.schema(columns=columns)
    assert gate("AGE > 18,Age <18\n5,6\n", columns).rows == [("6", "5")]


@pytest.mark.parametrize("content", ["Net +,Net -\n1,\n,2\n", '{"net+": 1}\n{"net-": 2}\n'])
def test_two_that_never_share_a_record_are_not_merged(gate, content):
    assert "could each be net" in gate(content, {"net": "int"}).holds["schema"]
    assert gate(content).rows == [("1", None), (None, "2")]


@pytest.mark.parametrize("columns", [{}, {"shop": "text", "price": "text"}])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Price,Other", "Price %,Other"),
        ("Price ($),Other", "Price (€),Other"),
        ("Price $,Other", "Price,Other"),
    ],
)
def test_a_header_whose_sign_changes_holds_the_delivery(project, columns, first, second):
    project.define(f={"columns": columns})
    project.send("f", "1.csv", f"Shop,{first}\na,1,2\n")
    project.send("f", "2.csv", f"Shop,{first.upper()}\nb,1,2\n")
    project.send("f", "3.csv", f"Shop,{second}\nc,3,4\n")
    assert project.files("held") == ["3.csv"]
    assert "the header of price has" in project.one("select reason from meta.deliveries where state = 'held'")


@pytest.mark.parametrize("pair", [("Rate %", "Rate"), ("C++", "C#"), ("c", "C"), ("PM2.5", "PM25")])
def test_namesakes_that_only_their_order_tells_apart_may_not_swap(project, pair):
    project.define(f={"columns": dict.fromkeys(["rate", "rate_2", "c", "c_2", "pm25", "pm25_2"], "int")})
    project.send("f", "1.csv", "{},{}\n1,2\n".format(*pair))
    project.send("f", "2.csv", "{1},{0}\n4,3\n".format(*pair))
    assert project.files("held") == ["2.csv"]


def test_an_alias_accepts_the_new_sign(project):
    project.define(f={"columns": {"price": {"aliases": ["Price ($)"]}}})
    project.send("f", "1.csv", "Price\n1\n")
    project.send("f", "2.csv", "Price ($)\n2\n")
    assert project.files("published") == ["1.csv", "2.csv"]
