"""Turning what `ingest` is handed into the bytes of a delivery."""

import io
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import fields, is_dataclass, replace
from decimal import Decimal
from numbers import Number
from pathlib import Path
from typing import Any

from lakegate.errors import UsageError
from lakegate.pipeline.inboxes import Offers
from lakegate.pipeline.senders import sender_in_file_name, sidecar_suffix
from lakegate.project import Project
from lakegate.project.senders import check_sender_name
from lakegate.storage import Offer, local_file
from lakegate.storage.scratch import scratch_folder
from lakegate.units import utc_now


@contextmanager
def handed_over(source: Any, name: str | None) -> Iterator[Offer]:
    """A frame is kept as Parquet and records as JSON Lines, so that raw holds them with their types."""
    if name is not None and (not name or not name.isprintable()):
        raise UsageError(f"{name!r} cannot name a delivery; use printable text.")
    if isinstance(source, str | os.PathLike):
        yield local_file(Path(source), name)
        return
    if isinstance(source, bytes) or (hasattr(source, "read") and not hasattr(source, "__arrow_c_stream__")):
        write, suffix = _write_stream, ""
    elif hasattr(source, "__arrow_c_stream__") or hasattr(source, "collect"):
        write, suffix = _write_frame, ".parquet"
    elif isinstance(source, Iterable) and not isinstance(source, Mapping):
        write, suffix = _write_records, ".jsonl"
    else:
        raise UsageError(
            f"A {type(source).__name__} cannot be ingested. "
            "Give a path, a stream, an Arrow, pandas or Polars table, or an iterable of dicts."
        )
    # Written out first, so that the lease is never held while a pipe or a generator is awaited.
    with scratch_folder() as folder:
        path = Path(folder, utc_now().strftime("%Y%m%dT%H%M%S.%fZ") + suffix)
        write(source, path)
        yield local_file(path, name)


def sender_for(project: Project, feed: str, offer: Offer, sender: str | None) -> str:
    """Return the sender of a file that is handed over: the one given, or else the one that its name gives."""
    definition = project.feeds[feed]
    if not definition.has_senders:
        if sender:
            raise UsageError(
                f"The feed {feed} has no senders. Put {{sender}} in its `files`, or list `senders`."
            )
        return ""
    if not (sender := sender or sender_in_file_name(definition, offer.name)):
        raise UsageError(f"The feed {feed} has senders. Say whose file this is with --sender.")
    try:
        return check_sender_name(sender)
    except ValueError as error:
        raise UsageError(f"{error}.") from None


def handed_to(project: Project, feed: str, offer: Offer, sender: str) -> Offers:
    """Return a file as the one offer to a feed. It may be a sidecar, or have one beside it."""
    offer, suffix = replace(offer, sender=sender), sidecar_suffix(project.feeds[feed], sender)
    sidecars = []
    if suffix and offer.name.endswith(suffix):
        sidecars = [offer]
    elif suffix and Path(offer.url + suffix).is_file():
        sidecars = [local_file(Path(offer.url + suffix))]
    return Offers({feed: [offer]}, {sidecar.url: sidecar for sidecar in sidecars})


def _write_stream(source: Any, path: Path) -> None:
    stream = io.BytesIO(source) if isinstance(source, bytes) else source
    with path.open("wb") as target:
        while chunk := stream.read(1 << 20):
            target.write(chunk.encode() if isinstance(chunk, str) else chunk)


def _write_frame(source: Any, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        frame = _from_pandas(source) if type(source).__module__.startswith("pandas") else source
        reader = pa.RecordBatchReader.from_stream(
            frame if hasattr(frame, "__arrow_c_stream__") else frame.collect()
        )
        with pq.ParquetWriter(path, reader.schema) as writer:
            for batch in reader:
                writer.write_batch(batch)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise UsageError(f"This frame cannot be stored as Parquet: {error}. Nothing was ingested.") from error


def _from_pandas(frame: Any) -> Any:
    """A column of mixed objects is kept as text, so that the row gate judges each cell."""
    import pyarrow as pa

    frame = frame.reset_index() if any(frame.index.names) else frame
    columns = []
    for _, column in frame.items():
        try:
            columns.append(pa.array(column, from_pandas=True))
        except (pa.ArrowException, OverflowError):
            columns.append(pa.array(column.astype("string"), from_pandas=True))
    return pa.table(columns, names=[str(name) for name in frame.columns])


def _write_records(source: Any, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as lines:
        for number, record in enumerate(source, 1):
            if not isinstance(record, Mapping):
                raise UsageError(
                    f"Record {number} is a {type(record).__name__}, not a dict. Nothing was ingested."
                )
            pairs = []
            for key, value in record.items():
                try:
                    pairs.append(f"{json.dumps(_key(key))}: {_json(value)}")
                except (TypeError, ValueError) as error:
                    cause = "its bytes are not UTF-8" if isinstance(error, UnicodeDecodeError) else error
                    raise UsageError(
                        f"`{key}` of record {number} cannot be stored: {cause}. "
                        "Give it as text. Nothing was ingested."
                    ) from None
            lines.write(f"{{{', '.join(pairs)}}}\n")


def _key(key: object) -> str:
    return key.decode() if isinstance(key, bytes) else str(key)


def _json(value: Any) -> str:
    if isinstance(value, Decimal) and value.is_finite():
        return f"{value:f}"  # As a number, with all its digits.
    return json.dumps(value, default=_simpler)


def _simpler(value: Any) -> Any:
    """Return a value that JSON lacks in a form nearer to it. Raises TypeError if it has only a `repr`."""
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values.
        return None
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value).decode()
    if hasattr(value, "dtype") and hasattr(value, "item"):
        return _from_numpy(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return sorted(value, key=str)
    if isinstance(value, Sequence):
        return list(value)
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    has_text = any("__str__" in vars(kind) for kind in type(value).__mro__[:-1])
    if not (has_text or isinstance(value, Number)):
        raise TypeError(f"a {type(value).__name__} has no text of its own")
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def _from_numpy(value: Any) -> Any:
    if getattr(value, "ndim", 1):
        return list(value)
    kind, plain = getattr(value.dtype, "kind", None), value.tolist()
    if plain is None:
        return None
    if kind == "f":  # Widening a float32 would add digits that nobody sent.
        return float(str(value))
    # Python has no time or duration in nanoseconds, so numpy gives their count.
    return str(value) if kind in ("M", "m") and isinstance(plain, int) else plain
