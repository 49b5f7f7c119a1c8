"""What the row gate makes of masked columns, and the definitions that masks rule out."""

import hashlib
import hmac
import json
import pickle

import pytest
from gating import MASK_KEY, parquet

import lakegate
from lakegate.checks.masks import Masks
from lakegate.gate.masked_contract import check_masks, check_references
from lakegate.gate.masked_fields import resembles
from lakegate.project import Feed, load_project
from lakegate.project.fields import Misplaced
from lakegate.project.mask_key import MaskKey
from lakegate.units import files_in

EMAIL = "zq.marker@example.org"
HASH, REDACT = {"mask": "hash"}, {"mask": "redact"}
PEOPLE = {"id": "int", "email": HASH, "spent": "int"}


def hashed(text, key=MASK_KEY):
    return hmac.new(key.encode(), text.encode(), hashlib.sha256).hexdigest()


def everything(outcome):
    """All that the gate said and wrote."""
    files = files_in([outcome.gated, outcome.findings])
    return repr([outcome.gated, outcome.findings, [outcome.read(file) for file in files]]).lower()


def test_equal_values_get_the_same_hmac_whatever_their_spelling(gate):
    kinds = {"a": "text", "b": "int", "c": "decimal(2,2)", "d": "float", "e": "date", "f": "timestamptz"}
    columns = {name: {"type": kind, **HASH} for name, kind in (kinds | {"g": "json"}).items()}
    lines = [
        "a|b|c|d|e|f|g|h",
        'Åse|100|0.5|100.0|2026-01-31|2026-01-31T12:00:00Z|{"x":1,"y":2}|7',
        ' Åse |0100|0.50|1e2|31.01.2026|2026-01-31T14:00:00+02:00|{"y": 2, "x": 1}|8',
        "|||||||9",
    ]
    outcome = gate("\n".join(lines), columns | {"h": {"type": "int", **REDACT}})
    texts = ["Åse", "100", "0.5", "100", "2026-01-31", "2026-01-31 12:00:00", '{"x":1,"y":2}']
    assert outcome.rows == [(*map(hashed, texts), None)] * 2 + [(None,) * 8]
    assert [kind for _, kind in outcome.gated.schema] == ["VARCHAR"] * 7 + ["BIGINT"]


def test_a_key_longer_than_a_block_is_still_hmac(gate):
    masks = Masks({"a": "hash"}, MaskKey(b"k" * 100))
    with gate.engine.session() as session:
        assert session.row(masks.applied(session, "SELECT 'x' AS a")) == (hashed("x", "k" * 100),)


def test_rules_and_derived_columns_see_the_real_value(gate):
    outcome = gate(
        f"email,pay,day\n{EMAIL},987654,1\n{EMAIL.upper()},987655,2\nb@other.org,5,1\nc@example.org,-1,1\n",
        {"email": HASH, "pay": {"type": "int", "min": "0", **REDACT}, "day": "int"},
        derive={"lower": "lower(email)", "again": "lower", "both": "email || pay", "next": "day + 1"},
        checks=[{"name": "ours", "expect": "lower like '%@example.org'"}, {"unique": ["pay"]}],
        partition_by="day",
    )
    assert outcome.reasons == {4: ["ours"], 5: ["type: pay is below 0"]}
    assert [row[3:] for row in outcome.rows] == [(hashed(EMAIL), hashed(EMAIL), None, day) for day in "23"]
    assert not outcome.holds and "zq" not in everything(outcome)


def test_failed_checks_show_counts_and_hashes_only(gate):
    checks = {
        "largest": {"expect": "max(pay) < 10"},
        "each": {"expect": "min(email) = '' and count(*) > 5", "per": "EMAIL"},
        "counted": {"expect": "count(distinct email) > 5"},
        "cast": {"expect": "email::int > 0"},
        "whole_row": {"expect": "this::varchar::int > 0"},
        "once": {"unique": "email"},
        "listed": {"complete": "id", "values": ["9"], "per": "email"},
        "by_value": {"query": "select upper(email) as shout from this where pay > 10"},
        "by_id": {"query": "with few as (from this where id = 1) select few::varchar from few"},
        "moves": {"drift": "count(*)", "per": "email", "within": "5%"},
    }
    outcome = gate(
        f"id,email,pay\n1,{EMAIL},987654\n2,{EMAIL},987654\n2,{EMAIL},987655\nEND {EMAIL} 1\n",
        {"id": "int", "email": HASH, "pay": {"type": "int", **REDACT}},
        key="id",
        learn="hold",
        checks=[{"name": name, **check} for name, check in checks.items()],
        control={
            "last_line": r"END (?P<top>\S+) (?P<pay>\d+)",
            "totals": {"top": "max(email)", "pay": "max(pay)"},
        },
    )
    results = outcome.results
    assert outcome.holds.keys() == {*checks, "key", "control"} - {"moves"}
    assert outcome.holds["counted"].startswith("count(DISTINCT email) is 1")
    assert outcome.holds["control"] == "the last line gives pay as ***, but max(pay) is ***"
    assert results["once"].sample[0]["email"] == hashed(EMAIL) and hashed(EMAIL) in str(
        results["by_id"].sample
    )
    assert (results["by_value"].failing, results["by_value"].sample) == (3, ())
    assert list(*outcome.findings.audit.measures.values()) == [json.dumps([hashed(EMAIL)])]
    assert "zq" not in everything(outcome) and "98765" not in everything(outcome)


def test_quarantine_hides_masked_cells_and_records_whose_cells_may_have_slipped(gate):
    outcome = gate(
        f"id,E-Mail,spent\n1,{EMAIL},lots\n2,x,{EMAIL},5\n3,5,{EMAIL}\n4,,few\n",
        PEOPLE | {"email": {"pattern": ".+@.+", **HASH}},
    )
    assert [record for _, _, record in outcome.quarantine] == [
        '{"id":"1","E-Mail":"***","spent":"lots"}',
        "***",
        "***",
        '{"id":"4","E-Mail":null,"spent":"few"}',
    ]


def test_a_value_that_slipped_names_no_partition(gate):
    columns = {"region": "text", "email": {"pattern": ".+@.+", **HASH}, "n": "int"}
    content = f"region,email,n\n{EMAIL},north,1\nsouth,{EMAIL},x\nwest,{EMAIL},1\n"
    assert gate(content, columns, partition_by="region").gated.named == ("south", "west")


def test_a_snapshot_keeps_the_hashed_keys_of_quarantined_records(gate):
    outcome = gate(f"id,email,spent\n1,{EMAIL},lots\n", PEOPLE, mode="merge", key="email", snapshot=True)
    assert outcome.read(outcome.gated.kept_keys) == [(hashed(EMAIL),)]


def lines(*records):
    return "".join(json.dumps({"id": 1, "spent": "lots", **record}) + "\n" for record in records)


SENT_OTHERWISE = {
    "renamed": (f"id,contact,spent\n1,{EMAIL},lots\n2,{EMAIL},1\n", {}),
    "twice": (f"id,email,email,spent\n1,a,{EMAIL},lots\n2,a,{EMAIL},1\n", {}),
    "copied": (f"id,email,login,spent\n1,{EMAIL},<{EMAIL}>,lots\n2,{EMAIL},x,1\n", {}),
    "no header": (f"7,{EMAIL},8\n2,{EMAIL},1\n", {}),
    "a record for a header": (f"id,{EMAIL},8\n2,{EMAIL},1\n", {}),
    "other delimiter": (f"id;email;spent\n1;{EMAIL};1\n", {"read": {"delimiter": ","}}),
    "stray quotes": (f'id,email,spent\n1,a,"5\n2,{EMAIL},6\n3,{EMAIL},7\n4,b,8"\n', {}),
    "guessed encoding": (f"id,email,spent\n1,zqé{EMAIL},1\n".encode("cp1252"), {}),
    "no trailer": (f"id,email,spent\n1,{EMAIL},1\n", {"control": {"last_line": "END"}}),
    "renamed in some records": (lines({"email": "a"}, {"contact": EMAIL}), {}),
    "nested": (lines({"email": "a", "more": {"people": [{"workEmail": EMAIL}]}}), {}),
    "reached by an alias": (lines({"who": {"at": EMAIL}}, {"who": {"at": EMAIL}, "spent": "1"}), {}),
    "keyed by person": (json.dumps({EMAIL: [{"a": 1}], "b": [{"a": 1}]}), {}),
    "xml": (f"<a><p><id>1</id><email kind='x'>{EMAIL}</email><spent>y</spent></p><p><id>2</id></p></a>", {}),
    "parquet": (parquet({"id": [1, 2], "email": [EMAIL] * 2, "spent": ["lots", "1"]}), {}),
}


@pytest.mark.parametrize("case", SENT_OTHERWISE)
def test_a_value_that_comes_in_another_place_is_hidden_too(gate, case):
    content, settings = SENT_OTHERWISE[case]
    columns = PEOPLE | {"email": {"aliases": ["who.at"], **HASH}}
    outcome = gate(content, columns, on_repair="warn", **settings)
    assert any(result.is_bad for result in outcome.results.values())
    assert "zq" not in everything(outcome)


def test_other_undeclared_columns_are_added_and_other_columns_are_quoted(gate):
    outcome = gate(
        f"email,born,day,note,old_email\n{EMAIL},01/02/1987,03/04/2026,hi,zq\n",
        {"email": HASH, "born": {"type": "date", **REDACT}, "day": "date"},
    )
    assert outcome.gated.added == (("note", "VARCHAR"),)
    assert outcome.results["schema"].warns and "`old_email` is left out" in outcome.results["schema"].message
    assert "03/04/2026" in outcome.holds["type"] and "/1987" not in everything(outcome)


def test_names_resemble_by_whole_words_or_long_parts():
    alike = [resembles(header, ["email", "tin"]) for header in ("E-Mail 2", "mail", "TIN (old)", "tin2")]
    assert all(alike) and not any(resembles(header, ["email", "tin"]) for header in ("rating", "ai", ""))


ELSEWHERE = "id in (select id from refined.other)"
REFUSED = [
    ({"partition_by": "email"}, "`partition_by` cannot use `email`, which is masked"),
    ({"partition_by": "host", "derive": {"host": "email[3:]"}}, "derived from a masked column"),
    ({"key": "id", "version_by": "email"}, "has no order"),
    ({"key": "id", "mode": "merge", "delete_when": "email = ''"}, "`delete_when` cannot use `email`"),
    ({"key": "pay"}, "redacted and so always NULL"),
    ({"key": "id", "mode": "scd2", "track": "pay"}, "`track` cannot use `pay`"),
    ({"checks": [{"drift": "count(pay)", "within": "5%"}]}, "sees only NULL in `pay`"),
    ({"checks": [{"drift": "avg(length(email))", "within": "5%"}]}, "sees only the hash of `email`"),
    ({"checks": [{"expect": f"email = 'a' or {ELSEWHERE}"}]}, "sees only the hash of `email`"),
    ({"checks": [{"references": {"pay": "serving.all.pay"}}]}, "sees only NULL in `pay`"),
    ({"checks": [{"references": {"email": "refined.other.id"}}]}, "so they never match"),
    ({"checks": [{"references": {"id": "refined.other.email"}}]}, "so they never match"),
    ({"columns": {"who": "json", "email": {"aliases": "who.at", **HASH}}}, "`who` holds some of `email`"),
    (
        {"columns": {"a": {"at": "1-5"}, "b": {"at": "5-9", **HASH}}, "read": {"format": "fixed"}},
        "holds some",
    ),
]


def check(**settings):
    columns = {"id": "int", "email": HASH, "pay": {"type": "int", **REDACT}}
    feed = Feed.model_validate({"columns": columns, **settings})
    check_masks(feed)
    check_references(feed, {"other": feed})


@pytest.mark.parametrize(("settings", "problem"), REFUSED)
def test_a_use_that_cannot_be_made_safe_is_refused(settings, problem):
    with pytest.raises(Misplaced, match=problem):
        check(**settings)


def test_a_hash_may_be_a_key_and_be_counted_and_joined():
    checks = [
        {"drift": "count(distinct email) + count(*) filter (email is null)", "within": "5%", "per": "email"},
        {"references": {"email": "refined.other.email"}},
        {"query": "select t.* from this t join refined.other o on t.email = o.email"},
        {"expect": "email not in (select email from refined.other)"},
    ]
    check(key="email", mode="scd2", checks=checks)


def test_the_key_is_needed_long_enough_and_never_shown(project):
    for settings, problem in [({}, "`mask` needs a secret"), ({"mask_key": "hunter2"}, "at least 16")]:
        project.define(settings, people={"columns": PEOPLE})
        with pytest.raises(lakegate.DefinitionError, match=rf"lakegate.yaml:\d+: .*{problem}") as raised:
            project.lake.run()
        assert "hunter2" not in str(raised.value)
    feeds = {"people": {"columns": PEOPLE, "files": [], "senders": {"north": {}}}, "plain": {}}
    project.define({"mask_key": MASK_KEY}, **feeds)
    loaded = load_project(project.root)
    north = loaded.feeds["people"].for_sender("north")
    assert MASK_KEY not in repr([loaded, north, Masks.of(north), loaded.settings.model_dump()])
    assert pickle.loads(pickle.dumps(north)).mask_key == north.mask_key is not None  # As for an executor.
    assert MASK_KEY.encode() not in pickle.dumps(loaded.feeds["plain"])
