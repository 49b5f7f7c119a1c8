"""What the commonest words in headers mean, across Western languages."""

import re
import unicodedata

_ANY_TYPE = {
    "date": "day dt datum tag jour fecha dia data giorno dag dato dzien",
    "id": "no nr ref reference number num code nummer numero codigo codice kod",
    "name": "description nom nombre nome naam nazwa bezeichnung beschreibung libelle descripcion",
    "product": "sku item article artikel produkt produit articulo producto articolo prodotto produto towar",
    "customer": "client buyer kunde cliente klant klient",
    "store": "shop branch filiale laden magasin tienda negozio loja winkel sklep",
    "order": "orders auftrag bestell bestellung commande pedido ordine",
    "return": "returns refund refunds retoure retour devolucion",
    "invoice": "invoices rechnung facture factura fattura",
    "payment": "payments paid zahlung paiement pago",
    "shipping": "ship shipped delivery delivered versand liefer livraison envio",
    "city": "town stadt ort ville ciudad citta cidade",
    "country": "land pays pais paese",
    "currency": "wahrung waehrung devise moneda valuta",
    "category": "kategorie categorie categoria",
    "status": "statut estado stato",
    "note": "notes comment remark bemerkung commentaire nota",
}
_NUMBERS = {
    "quantity": "qty units count pieces pcs menge anzahl stuck stueck nombre quantite qte cantidad unidades "
    "quantita quantidade aantal antal ilosc",
    "price": "preis prix precio prezzo preco prijs pris cena",
    "amount": "amt total revenue value betrag summe umsatz wert montant importe importo valor bedrag kwota",
    "cost": "kosten cout coste costo",
    "discount": "rabatt remise descuento sconto korting",
    "tax": "vat steuer mwst tva iva btw",
    "fee": "gebuhr frais",
    "weight": "gewicht poids peso",
    "stock": "inventory bestand",
    "net": "netto neto",
    "gross": "brutto brut bruto",
}
_SHORTEST_PART = 5
"""A word of this many letters is also recognised within a compound, such as `einzelpreis`."""
_IDLE = re.compile(r"|unit(aire|ario)?|einzel|each|per|pro|of|de|sold|sales?|verkaufs")
"""Words that leave a measure what it is."""


def _by_word(meanings: dict[str, str]) -> dict[str, str]:
    return {word: meaning for meaning, words in meanings.items() for word in (meaning, *words.split())}


_WORDS = _by_word(_ANY_TYPE)
_NUMBER_WORDS = _WORDS | _by_word(_NUMBERS)
_ENGLISH = {*_ANY_TYPE, *_NUMBERS, "day", "sku", "item", "qty", "units", "total", "revenue"}


def meanings(name: str, is_number: bool = False) -> frozenset[str]:
    """Return what the known words in a snake_case name mean: `artikelnummer` gives `product` and `id`."""
    known = _NUMBER_WORDS if is_number else _WORDS
    found: set[str] = set()
    for word in _words(name):
        found |= {known[part] for part in _known_parts(word, known)}
    return frozenset(found)


def terms(name: str) -> frozenset[str]:
    """Return all that a number's name says: its meanings, and the unknown words that could change them."""
    found = set(meanings(name, is_number=True))
    for word in _words(name):
        rest = word
        for part in sorted(_known_parts(word, _NUMBER_WORDS), key=len, reverse=True):
            rest = rest.replace(part, "")
        if not _IDLE.fullmatch(rest) and (rest == word or len(rest) > 2):
            found.add(rest)
    # A price is that of one item, whether or not its name says so.
    return frozenset(found - {"product", "quantity"} if "price" in found else found)


def _words(name: str) -> list[str]:
    return unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().split("_")


def _known_parts(word: str, known: dict[str, str]) -> list[str]:
    return (
        [word] if word in known else [part for part in known if len(part) >= _SHORTEST_PART and part in word]
    )


def are_opposed(left: frozenset[str], right: frozenset[str]) -> bool:
    """Whether each meaning says something that the other does not. A bare `code` opposes only a name."""
    is_bare = {"id"} in (left, right) and "name" not in left | right
    return not (left <= right or right <= left or is_bare)


def is_measure(name: str) -> bool:
    """Whether a name says that its column holds amounts, rather than codes."""
    found = meanings(name, is_number=True)
    return "id" not in found and not found.isdisjoint(_NUMBERS)


def is_english(name: str) -> bool:
    return not _ENGLISH.isdisjoint(name.split("_"))
