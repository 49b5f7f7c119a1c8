"""Finding a value in files, however they are packed."""

import gzip
import io
import zipfile

import fastavro
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq


def _decoded(content):
    """Yield the bytes, and all that can be unpacked from them."""
    yield content
    if content[:4] == b"PAR1":
        yield str(pq.read_table(pa.BufferReader(content)).to_pydict()).encode()
    elif content[:3] == b"ORC":
        yield str(pa.orc.read_table(pa.BufferReader(content)).to_pydict()).encode()
    elif content[:4] == b"Obj\x01":
        yield str(list(fastavro.reader(io.BytesIO(content)))).encode()
    elif content[:2] == b"\x1f\x8b":
        yield from _decoded(gzip.decompress(content))
    elif content[:4] == b"\x28\xb5\x2f\xfd":
        yield from _decoded(pa.CompressedInputStream(pa.BufferReader(content), "zstd").read())
    elif content[:2] == b"PK":
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in archive.namelist():
                yield from _decoded(archive.read(name))


def files_holding(texts, *folders):
    wanted = [text.encode(encoding) for text in texts for encoding in ("utf-8", "utf-16-le")]
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [
        path for path in files if any(text in part for part in _decoded(path.read_bytes()) for text in wanted)
    ]
