"""Quoted values that span lines, and quotes escaped by a backslash."""

import pytest

NOTES = {"id": "int", "who": "text", "note": "text"}
SWALLOWING = 'id,who,note\n1,Ann,"big\n' + "2,Bo,fine\n" * 3 + '3,Cy,5"\n'


def by_first_rules(outcome):
    return {key: value for key, value in outcome.findings.detected.items() if key not in ("rules", "escape")}


@pytest.mark.parametrize(
    "note",
    ["Order:\na, b, c\nd, e, f\ng, h, i\nThanks", "Main St\nSpringfield, IL, USA", "x\n1,2,3\n4,5,6\n"],
)
def test_a_value_of_several_lines_stays_whole(gate, note):
    outcome = gate(f'id,who,note\n1,Ann,"{note}."\n2,Bo,fine\n', NOTES)
    assert (outcome.rows, outcome.holds) == ([("1", "Ann", f"{note}."), ("2", "Bo", "fine")], {})


@pytest.mark.parametrize("content", [SWALLOWING, 'id,who,note\n1,Ann,"big\n3,Cy,5 in"\n'])
def test_what_could_be_two_stray_quotes_is_held_until_a_setting_settles_it(gate, content):
    assert "quote on line 2 is closed on line" in gate(content, NOTES).holds["schema"]
    whole = gate(content, NOTES, read={"multiline": True})
    assert (whole.values, whole.holds) == (["1"], {})
    apart = gate(content, NOTES, read={"multiline": False})
    assert (apart.values[-1], list(apart.reasons), apart.holds) == ("3", [2], {})
    assert len(apart.raw) == content.count("\n") - 1


def test_a_quote_that_is_never_closed_spoils_only_its_line(gate):
    outcome = gate(SWALLOWING.replace('5"', "5"), NOTES)
    assert (outcome.values, list(outcome.reasons), outcome.holds) == (["2", "2", "2", "3"], [2], {})


def test_a_published_file_keeps_its_reading_of_stray_quotes(gate):
    replay = gate(SWALLOWING, NOTES, recorded=by_first_rules(gate(SWALLOWING, NOTES)))
    assert (replay.values, list(replay.reasons), replay.holds) == (["2", "2", "2", "3"], [2], {})


@pytest.mark.parametrize(("sent", "value"), [(r'"\"Al\" said"', '"Al" said'), (r'"a\",b\\"', 'a",b\\')])
def test_a_backslash_escapes_a_quote_anywhere_in_a_file(gate, sent, value):
    content = "id,who,note\n" + '1,"a","b"\n' * 400 + f'2,{sent},"c"\n'
    outcome = gate(content, NOTES)
    assert (outcome.rows[-1], outcome.raw[-1]["who"]) == (("2", value, "c"), value)
    assert list(gate(content, NOTES, recorded=by_first_rules(outcome)).reasons) == [402]


def test_a_path_that_ends_in_a_backslash_is_read_by_the_standard(gate):
    outcome = gate('id,who,note\n1,"C:\\a\\","say ""hi"""\n2,"b"c,d\n', NOTES)
    assert (outcome.rows, list(outcome.reasons)) == ([("1", "C:\\a\\", 'say "hi"')], [3])
