"""Which of a file's fields could mean a declared column, and which of those can be one."""

from collections.abc import Sequence

from lakegate.engine import Session
from lakegate.project import Column, Feed
from lakegate.readers import Source, match_key
from lakegate.readers.names import namesakes, signs, with_signs_spelled


def ranked_claims(source: Source, names: list[str], feed: Feed) -> dict[str, list[tuple[int, int]]]:
    """Return the rank and index of each field that could mean each column.

    A name outranks an alias, an exact spelling a loose one, and a header with no sign one that loses its own.
    """
    aliases = {alias: name for name, column in feed.columns.items() for alias in column.aliases}
    loose_names = {match_key(name): name for name in feed.columns}
    loose_aliases = {match_key(alias): name for alias, name in aliases.items()}
    headers, heeds_signs = [sent.header.strip() for sent in source.fields], source.rules > 1
    signed_aliases = {
        (match_key(alias), signs(alias)): name for alias, name in aliases.items() if signs(alias)
    }
    told_apart = {
        match_key(header)
        for header in namesakes(headers)
        if heeds_signs and (header in aliases or (match_key(header), signs(header)) in signed_aliases)
    }
    claims: dict[str, list[tuple[int, int]]] = {}
    for index, (header, numbered) in enumerate(zip(headers, names, strict=True)):
        key, sign = match_key(header), signs(header) if heeds_signs else ""
        is_numbered = match_key(numbered) != key and key not in told_apart
        options = [
            (0, numbered if is_numbered and numbered in feed.columns else None),
            (0, header if header in feed.columns else None),
            (3, aliases.get(header) or (aliases.get(numbered) if is_numbered else None)),
            (4, signed_aliases.get((key, sign))),
            (1, loose_names.get(match_key(with_signs_spelled(header))) if sign else None),
            (5 if sign else 2, loose_names.get(key)),
            (6 if sign else 4, loose_aliases.get(key)),
        ]
        for rank, name in options:
            if name:
                claims.setdefault(name, []).append((rank, index))
                break
    return claims


def of_one_meaning(source: Source, column: Column, ranked: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the claims on a column, less the lesser ones whose signs set them apart from the best."""
    return [
        (rank, index)
        for rank, index in ranked
        if rank == ranked[0][0] or _mean_the_same(source, [ranked[0][1], index], column.aliases)
    ]


def _mean_the_same(source: Source, indexes: Sequence[int], aliases: Sequence[str]) -> bool:
    """Whether these fields' headers have the same signs, or are declared as aliases."""
    headers = [source.fields[index].header.strip() for index in indexes]
    is_declared = all(header in aliases or not signs(header) for header in headers) and any(
        map(signs, aliases)
    )
    return source.rules == 1 or is_declared or len(set(map(signs, headers))) == 1


def agree(session: Session, source: Source, indexes: Sequence[int], aliases: Sequence[str] = ()) -> bool:
    """Whether these fields can be one: no sign sets them apart, and no record gives them two values."""
    texts = ", ".join(source.fields[index].text for index in indexes)
    differing = f"SELECT 1 FROM ({source.rows}) WHERE least({texts}) <> greatest({texts}) LIMIT 1"
    return _mean_the_same(source, indexes, aliases) and not session.rows(differing)
