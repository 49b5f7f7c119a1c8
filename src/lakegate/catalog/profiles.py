"""The profiles of a sender's earlier batches, which cost far less to load than the batches themselves."""

from datetime import datetime
from typing import Any, NamedTuple

from pydantic_core import from_json
from sqlalchemy import bindparam, func, select, tuple_

from lakegate.catalog import schema
from lakegate.catalog.state import LakeState
from lakegate.units import Batch

_BATCHES, _VERDICTS, _RESULTS = schema.batches.c, schema.verdicts.c, schema.gate_results.c
_ORDER = (_VERDICTS.as_of, _VERDICTS.position)
_AS_OF, _POSITION = (bindparam(column.name, type_=column.type) for column in _ORDER)
_LAST_BEFORE = (
    select(
        _BATCHES.id, _BATCHES.name, *_ORDER, _VERDICTS.waived, _RESULTS.details_file, _RESULTS.details_line
    )
    .where(
        *(_VERDICTS[name] == bindparam(name) for name in ("feed", "sender", "branch")),
        _VERDICTS.state == "published",
        _VERDICTS.as_of <= _AS_OF,
        tuple_(*_ORDER) < tuple_(_AS_OF, _POSITION),
        func.coalesce(_VERDICTS.lead_id, _VERDICTS.batch_id) == _VERDICTS.batch_id,
        _BATCHES.id == _VERDICTS.batch_id,
        _RESULTS.batch_id == _VERDICTS.batch_id,
        _RESULTS.gate_key == _VERDICTS.gate_key,
    )
    .order_by(*(column.desc() for column in _ORDER))
    .limit(bindparam("limit"))
)


class StoredProfile(NamedTuple):
    batch: str
    name: str
    as_of: datetime
    position: datetime
    waived: tuple[str, ...]
    profile: dict[str, Any]
    """Empty if the batch has none."""


def profiles_before(state: LakeState, batch: Batch, limit: int) -> list[StoredProfile]:
    """Return those of the last batches that this one's sender published before it, latest first."""
    values = {name: getattr(batch, name) for name in ("feed", "sender", "as_of", "position")}
    rows = state.connection.execute(_LAST_BEFORE, values | {"branch": state.branch, "limit": limit}).all()
    return [
        StoredProfile(id, name, as_of, position, tuple(from_json(waived)), _profile(state, *details))
        for id, name, as_of, position, waived, *details in rows
    ]


def _profile(state: LakeState, location: str, line: int) -> dict[str, Any]:
    profile: dict[str, Any] = from_json(state.details.get(location, line) or "{}").get("profile") or {}
    return profile
