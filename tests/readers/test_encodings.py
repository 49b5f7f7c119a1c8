"""A file's encoding: declared, marked, detected or guessed."""

import codecs

import pytest

from lakegate.readers import text
from lakegate.units.wording import TextCode

TOWNS = {"id": "int", "town": "text"}
WESTERN = [
    "Besançon",
    "São Paulo",
    "Tromsø",
    "Größe",
    "Málaga",
    "Reykjavík",
    "L’Haÿ-les-Roses",
    "Crèvecœur",
    "„Öl“ — «Ééèà»",
    "äöüß",
    "áéíóú",
    "€€€€",
]


def towns(*names):
    return "id,town\n" + "".join(f"{number},{name}\n" for number, name in enumerate(names, 1))


def warning(outcome):
    return outcome.results["encoding"].reason if "encoding" in outcome.results else None


@pytest.mark.parametrize("town", WESTERN)
def test_windows_1252_is_read_with_a_warning_that_shows_a_word(gate, town):
    outcome = gate(towns(*["Leeds"] * 9, town).encode("cp1252"), TOWNS)
    assert (outcome.rows[-1], outcome.holds) == (("10", town), {})
    assert warning(outcome).figures["word"] in town.split()
    assert "`read.encoding: cp1252`" in str(warning(outcome))
    assert warning(outcome).without_values().figures["word"] == "…"


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le"]
)
@pytest.mark.parametrize("names", [["Leeds", "York"], ["Łódź", "Αθήνα", "Leeds"]], ids=["ascii", "other"])
def test_unicode_is_read_without_a_warning(gate, encoding, names):
    outcome = gate(towns(*names).encode(encoding), TOWNS)
    assert [town for _, town in outcome.rows] == names
    assert (outcome.findings.detected["encoding"], warning(outcome)) == (encoding, None)


@pytest.mark.parametrize("encoding", ["cp1252", "cp1250", "cp1251", "shift_jis"])
def test_a_declared_encoding_is_not_doubted(gate, encoding):
    town = {"cp1252": "Ã© é", "cp1250": "Wrocław", "cp1251": "Москва", "shift_jis": "東京"}[encoding]
    outcome = gate(towns(town).encode(encoding), TOWNS, read={"encoding": encoding})
    assert (outcome.rows, warning(outcome)) == ([("1", town)], None)


def test_utf_8_under_a_declared_code_page_is_held_unless_it_was_published(gate):
    outcome = gate(towns("Köln"), TOWNS, read={"encoding": "cp1252"})
    assert "gives `KÃ¶ln`, but the file is valid UTF-8" in outcome.holds["schema"]
    recorded = {"format": "csv", "encoding": "cp1252"}
    assert gate(towns("Köln"), TOWNS, read={"encoding": "cp1252"}, recorded=recorded).holds == {}


def test_a_byte_order_mark_overrules_the_declared_encoding(gate):
    outcome = gate(towns("Köln").encode("utf-8-sig"), TOWNS, read={"encoding": "cp1252"})
    assert outcome.rows == [("1", "Köln")]


@pytest.mark.parametrize(
    ("town", "encoding", "misread"), [("Plzeň", "cp1250", "Plzeò"), ("Münster", "mac_roman", "MŸnster")]
)
def test_a_code_page_that_passes_for_western_shows_its_misread_word(gate, town, encoding, misread):
    outcome = gate(towns("Leeds", "York", town).encode(encoding), TOWNS)
    assert warning(outcome).figures["word"] == misread


@pytest.mark.parametrize(("town", "encoding"), [("Москва", "cp1251"), ("東京都", "shift_jis")])
def test_an_encoding_that_cannot_be_told_holds_until_it_is_named(gate, town, encoding):
    content = towns(town).encode(encoding)
    assert "`read.encoding`" in gate(content, TOWNS).holds["readable"]
    assert gate(content, TOWNS, read={"encoding": encoding}).rows == [("1", town)]


@pytest.mark.parametrize(("value", "encoding"), [("$5", "ascii"), ("€5", "utf-8"), ("m²", "cp1252")])
def test_a_few_bytes_do_not_pass_for_utf_16(gate, value, encoding):
    assert gate(f"name\n{value}\n".encode(encoding)).values == [value]


def test_utf_8_with_a_stray_byte_is_held_until_it_is_declared(gate):
    content = towns("Köln", "Leeds").encode() + b"3,Orl\xe9ans\n"
    reason = gate(content, TOWNS).results["readable"].reason
    assert (reason.code, reason.figures["word"]) == (TextCode.ENCODING_GARBLED, "KÃ¶ln")
    for outcome in (gate(content, TOWNS, read={"encoding": "utf-8"}), gate(codecs.BOM_UTF8 + content, TOWNS)):
        assert outcome.rows == [("1", "Köln"), ("2", "Leeds")]
        assert outcome.reasons == {4: ["schema: the record has bytes that are not text"]}


@pytest.mark.parametrize("town", ["Brand™", "€5", "≥5", "½", "5°", "©®", "naïve", "±0"])
def test_valid_utf_8_is_never_published_garbled(gate, town):
    outcome = gate(towns(town).encode(), TOWNS)
    assert outcome.rows == [("1", town)] or "read.encoding" in outcome.holds["readable"]
    assert gate(towns(town).encode(), TOWNS, read={"encoding": "utf-8"}).rows == [("1", town)]


def test_utf_8_far_down_a_windows_1252_file_holds_it(gate):
    content = towns("Orléans", *["Leeds"] * 20_000).encode("cp1252") + "0,Köln\n".encode()
    assert "KÃ¶ln" in gate(content, TOWNS).holds["readable"]


def test_a_stray_byte_far_down_a_utf_8_file_spoils_only_its_record(gate):
    outcome = gate(towns("Köln", *["Leeds"] * 20_000).encode() + b"0,Orl\xe9ans\n", TOWNS)
    assert (outcome.rows[0], list(outcome.reasons)) == (("1", "Köln"), [20_003])


def test_one_accent_late_in_a_long_file_decides_its_encoding(gate):
    outcome = gate(towns(*["Paris"] * 200_000, "Besançon’s “café”").encode("cp1252"), TOWNS)
    assert outcome.read(outcome.gated.units[0].file, select="min(town)") == [("Besançon’s “café”",)]


@pytest.mark.parametrize(
    ("encoding", "bytes_before_cut"),
    [("utf-8", 1), ("utf-8", 2), ("utf-8", 3), ("utf-16-le", 2), ("utf-16-be", 2)],
)
def test_a_sample_never_ends_within_a_character(gate, encoding, bytes_before_cut):
    length = (text._SAMPLE_SIZE - bytes_before_cut) // len("x".encode(encoding))
    start = towns(*["Newcastle upon Tyne"] * 5000)[:length]
    outcome = gate(f"{start}🚂\n0,Köln\n".encode(encoding))
    assert outcome.findings.detected["encoding"] == encoding
    assert "🚂" in str(outcome.raw[-2])
    assert outcome.rows[-1] == ("0", "Köln")


def test_one_stray_nul_does_not_make_a_short_file_utf_16(gate):
    assert gate(b"\nid,note,z\0\n1,a,b\n").rows == [("1", "a", "b")]


def test_a_codec_that_is_no_encoding_is_held_if_xml_names_it(gate):
    assert "read.encoding" in gate("<?xml version='1.0' encoding='undefined'?><r/>").holds["readable"]
