"""Choosing, for a draft, between a JSON object as one record and as a wrapper around a list of records."""

import re

from lakegate.readers import snake_case

_USUAL_LISTS = ("data", "records", "results", "rows", "value", "features")
_RECORD_ID = re.compile(r"(?!request_|trace_|correlation_|batch_|page_|next_)(.*_)?(id|uuid|no|number)")


def likely_list(lists: list[str], keys: list[str]) -> str | None:
    """Return the key of the list that holds the records, or None if the object looks like a record itself.

    `lists` are the candidates, longest first, among the object's `keys`.
    """
    if usual := [key for key in lists if key.lower() in _USUAL_LISTS]:
        return usual[0]
    return None if any(_RECORD_ID.fullmatch(snake_case(key)) for key in keys) else lists[0]
