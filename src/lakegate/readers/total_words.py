"""The words by which reports label their totals. A row needs none if it has a gap."""

import re

_WORDS = """
    (sub|grand|sous|eind|del)?tota(l|ls|le|li|les|ux|is|al|len|lt|lsum)  overall  all  sums?  som  somm[ae]
    soma  sum[aă]  summen  ensemble  cumul  ukupno  skupaj  celkem  celkov[yýáé]  [a-zäöü]*summ[ae]
    (ins)?gesamt[a-zäöü]*  [a-zäöü]*ergebnis  i?alt  samtals  yhteensä  kokku  kopā  viso  spolu  součet
    razem  ogółem  łącznie  (mind)?összesen  (vég)?összeg  toplam.?  jumlah?  tổng  kabuuan
    σύνολ.  άθροισμα  итого?  всего  сумма  разом  всього  усього  общо  в?укупно
"""
_WITHOUT_SPACES = """
    合計  小計  総計  總計  累計  集計  合计  小计  总计  汇总  합계  소계  총계
    รวม  कुल  مجموع  إجمالي  الاجمالي  סה.?כ
"""
_EDGE = r"[\s.,:;*=()\[\]/_-]"

TOTAL_WORD = f"(?i)(^|{_EDGE})({'|'.join(_WORDS.split())})($|{_EDGE})|{'|'.join(_WITHOUT_SPACES.split())}"
"""A pattern, for Python and for the engine, that finds one in a text."""


def has_total_word(text: str) -> bool:
    words = set(re.findall(r"[^\s\d.,:;*=()\[\]/_-]{2,}", text))
    return any(map(re.compile(TOTAL_WORD).match, words)) or (
        not text.isascii() and bool(re.search(TOTAL_WORD, text))
    )
