"""The words by which reports label their totals. A row needs none if it has a gap."""

import re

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
_END, _BARE, _WITHIN = ("|".join(words.split()) for words in (_AT_EITHER_END, _ALONE, _WITHOUT_SPACES))

BARE_WORD = f"(?i)^{_EDGE}*({_END}|{_BARE}){_EDGE}*$"
"""A pattern, for Python and for the engine, that finds a label which is such a word and nothing else."""
LABEL = f"{BARE_WORD}|^{_EDGE}*({_END}){_EDGE}|{_EDGE}({_END}){_EDGE}*$|{_WITHIN}"
"""Likewise for any label of totals."""


def is_total_label(text: str) -> bool:
    return bool(re.search(LABEL, text))


def has_total_label(cells: set[str]) -> bool:
    """Whether any cell is such a label. Only the words that could begin or end one are tried."""
    words = {word for cell in cells for word in re.findall(r"[^\s\d.,:;*=()\[\]/_-]{3,}", cell)}
    found = [word for word in words if re.match(BARE_WORD, word)]
    suspects = (cell for cell in cells if not cell.isascii() or any(word in cell for word in found))
    return any(map(is_total_label, suspects))
