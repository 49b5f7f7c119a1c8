"""The words by which reports label their totals. A row needs none if it has a gap."""

import re
from functools import lru_cache

_AT_EITHER_END = """
    (sub|grand|sous|eind|del)?tota(l|ls|le|li|les|ux|is|al|len|lt|lsum)  somm[ae]  sum[aă]  summen  ukupno
    skupaj  celkem  celkov[yýáé]  [a-zäöü]*summ[ae]  (ins)?gesamt[a-zäöü]*  [a-zäöü]*ergebnis  samtals
    yhteensä  kokku  kopā  spolu  součet  razem  ogółem  łącznie  (mind)?összesen  (vég)?összeg  toplam.?
    jumlah?  tổng  kabuuan  σύνολ.  άθροισμα  итого?  всего  сумма  разом  всього  усього  общо  в?укупно
"""
_ALONE = "overall all alle tous todos tutti sums? som soma ensemble cumul zusammen i.?alt (iš.)?viso"
"""These also occur in names, such as `Dim sum`."""
_WITHOUT_SPACES = """
    合計  小計  総計  總計  累計  集計  合计  小计  总计  汇总  합계  소계  총계
    รวม  कुल  مجموع  إجمالي  الاجمالي  סה.?כ
"""
_EDGE = r"[\s.,:;*=()\[\]/_-]"
_WORD = re.compile(r"[^\s\d.,:;*=()\[\]/_-]{2,}")
_END, _BARE, _WITHIN = ("|".join(words.split()) for words in (_AT_EITHER_END, _ALONE, _WITHOUT_SPACES))

BARE_WORD = f"(?i)^{_EDGE}*({_END}|{_BARE}){_EDGE}*$"
"""A pattern, for Python and for the engine, that finds a label which is such a word and nothing else."""
LABEL = f"{BARE_WORD}|^{_EDGE}*({_END}){_EDGE}|{_EDGE}({_END}){_EDGE}*$|{_WITHIN}"
"""Likewise for any label of totals."""


def is_total_label(text: str) -> bool:
    return bool(re.search(LABEL, text))


def has_total_label(cells: set[str]) -> bool:
    """Whether any cell is such a label. Most tables have none of the words, which is quick to see."""
    words = set(_WORD.findall(" ".join(cells)))
    return any(map(_is_suspect, words)) and any(map(is_total_label, cells))


@lru_cache(maxsize=4096)
def _is_suspect(word: str) -> bool:
    return is_total_label(word)
