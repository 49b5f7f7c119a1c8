"""An imported contract takes what the standard allows and nothing else, or says where it differs."""

import json

import pytest
from gating import Gate
from projects import as_csv
from ruamel.yaml import YAML

from lakegate.odcs import import_contract

HEAD = {"apiVersion": "v3.1.0", "kind": "DataContract", "id": "a", "version": "1", "status": "active"}
UUID = "123e4567-E89B-12d3-a456-426614174000"
LONG = "12345678901234567890"


def typed(logical, physical="", **options):
    return {"logicalType": logical, "physicalType": physical, "logicalTypeOptions": options}


def valid(*values, **limit):
    return {"metric": "invalidValues", "arguments": {"validValues": values}} | (limit or {"mustBe": 0})


def missing(*values):
    return {"metric": "missingValues", "arguments": {"missingValues": values}, "mustBe": 0}


@pytest.fixture
def gate(tmp_path):
    opened = Gate(tmp_path)
    yield opened
    opened.engine.close()


@pytest.fixture
def imported(tmp_path):
    """Import objects `t0`, `t1`… with properties `c0`, `c1`…. Returns the feeds and the notes."""

    def run(*objects, quality=(), **top):
        schema = [
            {
                "name": f"t{number}",
                "properties": [{"name": f"c{index}", **own} for index, own in enumerate(properties)],
                "quality": quality,
            }
            for number, properties in enumerate(objects)
        ]
        (tmp_path / "c.yaml").write_text(json.dumps(HEAD | {"schema": schema} | top))
        text, left = import_contract(tmp_path / "c.yaml")
        return list(YAML(typ="safe").load(text)["feeds"].values()), left

    return run


# Each has a property, what it takes (as sent, or as sent and as published), and what it turns away.
NUMBERS = [
    (typed("integer", format="u64"), [LONG, "0"], ["-1", str(2**64), "1.5"]),
    (typed("integer", "NUMBER(38,0)"), ["9" * 38], ["1.5"]),
    (typed("integer", "number"), [LONG], []),
    (typed("number", "BIGINT UNSIGNED"), [LONG], ["-1"]),
    (typed("integer", "numeric(3)"), ["-999"], ["1000"]),
    (typed("integer", "smallint"), ["-32768"], ["32768"]),
    (typed("integer", maximum=1e20, minimum=0.5, multipleOf=10), [LONG], ["0", "11", "1" + "0" * 21]),
    (typed("number", exclusiveMinimum=0, format="f32"), ["0.5"], ["NaN", "1e39"]),
    (typed("number", multipleOf=0.1), ["1234567.1"], ["0.1000000000001", "inf"]),
    (typed("number") | {"quality": [valid(1, 2.5, "N/A", None)]}, [("1", "1.0"), "2.5"], ["2"]),
    (typed("integer") | {"quality": [valid(1.0, 2.5)]}, ["1"], ["2", "3"]),
]
TEXTS = [
    (typed("array", uniqueItems=True), ["[]", "[null,1]"], ["5", "{}", '[{"a":1,"b":2},{"b":2,"a":1}]']),
    (typed("object", required=["a"]), ['{"a":1}'], ["5", "[]", '"a"']),
    (typed(None, "json"), ["5", "[]"], ["a"]),
    (typed("string", format="uuid"), [UUID], [UUID.replace("-", ""), "0-0-0-" + "0" * 28 + "1"]),
    (typed("string", "character varying(2)"), ["ab"], ["abc"]),
    (typed("string", pattern="^a|b$"), ["ax", "xb", "a\nx"], ["xa", "bx"]),
    (typed("string", pattern="^a$|^b"), ["a", "bx"], ["ax"]),
    (typed("string", pattern=r"^(?:a)|(?:b\\)$"), ["ax", "xb\\"], ["b\\x"]),
    (typed("string", pattern=r"^[\u00e0-\u00ff$]\s\S$"), ["é\xa0a"], ["e a"]),
    (typed("string") | {"quality": [valid("null", None)]}, ["null"], ["None"]),
]
TIMES = [
    (typed("time"), ["09:30", "09:30:00.5Z"], ["2026-01-01 10:00:00", "24:00:00", "09:30:00 x"]),
    (typed("time", format="hh:mm a", maximum="13:00:00"), ["01:00 PM"], ["01:01 PM", "09:00"]),
    (
        typed("timestamp", format="dd.MM.yyyy HH:mm:ssXXX", timezone=True),
        [(f"10.03.2024 {time}", "2024-03-10 14:22:35+00") for time in ("14:22:35Z", "15:22:35+01:00")],
        ["10.03.2024 14:22:35"],
    ),
    (
        typed("date", format="EEE d MMM uuuu 'o''clock' H:mm[:ss[.S]]"),
        [(f"Sun 1 Mar 2026 o'clock 9:05{end}", "2026-03-01 09:05:00") for end in ("", ":00.0")],
        [],
    ),
    (
        typed("date", format="yyyyDDD", exclusiveMaximum="2024-03-01"),
        [("2024060", "2024-02-29")],
        ["2024061"],
    ),
]
ZONED_TIMES = [
    (
        typed(
            "timestamp", timezone=True, defaultTimezone="Asia/Tokyo", exclusiveMinimum="2026-03-01T09:00:00"
        ),
        [("2026-03-01 09:01", "2026-03-01 00:01:00+00")],
        ["2026-03-01 09:00"],
    ),
    (
        typed("timestamp", defaultTimezone="Asia/Tokyo", format="dd/MM/yyyyTHH:mm'Z'"),
        [("01/03/2026T00:00Z", "2026-03-01 09:00:00")],
        [],
    ),
]
WITH_CAVEATS = [
    (typed("date", format="dd/MM/yy"), [("01/01/68", "2068-01-01")], ["01/01/69", "01/01/99"]),
    (typed("integer", format="u128"), ["9" * 38], ["-1"]),
    (typed("string", pattern="[A-Z]{3}"), ["ABC"], ["ABCD"]),
]


@pytest.mark.parametrize(
    "cases",
    [NUMBERS, TEXTS, TIMES, ZONED_TIMES, WITH_CAVEATS],
    ids=["numbers", "texts", "times", "zoned times", "caveats"],
)
def test_values_are_taken_and_turned_away(imported, gate, cases):
    [feed], left = imported([case[0] for case in cases])
    assert len(left) == (len(cases) if cases is WITH_CAVEATS else 0), left
    blank = {f"c{index}": "" for index in range(len(cases))}
    records, right = [], []
    for name, (_, good, bad) in zip(blank, cases, strict=True):
        pairs = [value if isinstance(value, tuple) else (value, value) for value in good]
        records += [blank | {name: text} for text in [*(sent for sent, _ in pairs), *bad]]
        right += [published for _, published in pairs]
    outcome = gate(as_csv(records), **feed)
    assert [next(filter(None, row)) for row in outcome.rows] == right and not outcome.holds


def test_listed_values_are_compared_in_the_columns_type(imported, gate):
    cases = [
        (typed("number"), missing(-999, None, "", "unknown"), "2", "-999.00"),
        (typed("number"), valid(1, 2, mustBeLessThan=1), "1", "3"),
        (typed("number", "decimal(5,2)"), valid(0.5, 1, 2.005, mustBeLessThan=1), "0.5", "2.01"),
        (typed("integer", "number(38)"), missing(int(LONG), 0.5), LONG[:-1] + "1", LONG),
        (typed("boolean"), valid("Y", mustBeLessThan=1), "true", "false"),
        (typed("timestamp"), missing("1900-01-01T00:00:00"), "2026-03-01", "1900-01-01"),
        (typed("string"), missing(None, "?"), "null", "?"),
    ]
    [feed], left = imported([kind | {"quality": [rule]} for kind, rule, _, _ in cases])
    good, bad = (
        gate(as_csv([{f"c{index}": case[place] for index, case in enumerate(cases)}]), **feed)
        for place in (2, 3)
    )
    assert not left and not good.holds and len(bad.holds) == len(cases)


def test_between_leaves_out_its_ends(imported, gate):
    spans = {"low": [2, 3], "within": [1, 3], "high": [1, 2], "beyond": [3, 4]}
    rules = [
        {"name": f"{operator} {name}", "metric": "rowCount", operator: span}
        for operator in ("mustBeBetween", "mustNotBeBetween")
        for name, span in spans.items()
    ]
    [feed], _ = imported([typed("string")], quality=rules)
    assert set(gate("c0\na\nb\n", **feed).holds) == {
        *(f"mustBeBetween {name}" for name in ("low", "high", "beyond")),
        "mustNotBeBetween within",
    }


def test_what_would_be_misread_is_listed(imported):
    unclear = [
        *(typed("timestamp", format=name) for name in ("YYYY-MM-dd", "yyyy-MM-DD", "yyyy-mm-dd", "y hh:mm")),
        typed("timestamp", defaultTimezone="Asia/Tokyo"),
        typed("timestamp", "timestamp(9)"),
        typed("date", exclusiveMinimum="01-02-20"),
        typed("time", timezone=True, minimum="08:00:00"),
        typed("number", "numeric(50,2)"),
        typed("integer", "tinyint"),
        typed("object", "geometry"),
        typed("string", minimum=10),
        typed("string") | {"enum": ["a"]},
        typed("date") | {"quality": [missing("31.12.9999")]},
        typed("string") | {"quality": [{"metric": "nullValues", "mustBeAtMost": 5}]},
        typed("string") | {"quality": [{"metric": "nullValues", "mustBe": 5, "unit": "permille"}]},
    ]
    _, left = imported(unclear)
    assert [note.partition(":")[0] for note in left] == [f"t0.c{index}" for index in range(len(unclear))]


def test_a_frequency_is_set_for_each_element_unless_it_is_unclear(imported):
    levels = [
        {"value": 1, "unit": "M", "element": "t2"},
        {"value": 1, "valueExt": 3, "unit": "d", "element": "t2"},
        {"value": 1, "unit": "Y", "element": "t0.c0, t1.c0"},
        {"value": 2, "unit": "h", "element": "t1"},
    ]
    feeds, left = imported(*[[{}]] * 3, slaProperties=[{"property": "frequency", **own} for own in levels])
    assert [feed.get("expect_every") for feed in feeds] == ["1 year", "1 year", None]
    assert len(left) == 3 and "minutes or months" in left[0]


def test_what_an_object_loses_is_listed(imported):
    properties = [{"name": name, "logicalType": "string", "primaryKey": True} for name in ("a", "_file")]
    entity = {"name": "t0", "properties": properties, "qualty": [], "relationships": [{"to": []}]}
    feeds, left = imported(schema=[entity])
    assert not {"key", "checks"} & feeds[0].keys()
    assert all(words in " ".join(left) for words in ("the primary key", "`qualty`", "refers to"))
