"""Talking to object stores. Failures are raised as OSError, as a disk's are."""

import errno
import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from lakegate.errors import UsageError, missing_extra, redact

_S3 = ("s3", "s3a")
_SCHEMES = (*_S3, "gs", "az")
_CREDENTIALS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)
_ATTEMPTS = 6
_PART = 8 << 20
_MOST_PARTS = 9_000  # S3 allows 10,000.


@dataclass(frozen=True, slots=True)
class Listed:
    key: str
    size: int
    version: str
    modified: float

    @classmethod
    def of(cls, key: str, size: int, e_tag: str | None, modified: datetime) -> "Listed":
        return cls(key, size, e_tag or str(modified.timestamp()), modified.timestamp())


class OddKey(OSError):
    """obstore cannot name a key with an empty, `.` or `..` part, or with a control character."""


def is_odd(key: str) -> bool:
    return bool(re.search(r"(^|/)\.{0,2}(/|$)|[\x00-\x1f\x7f]", key))


@dataclass(frozen=True, slots=True)
class Bucket:
    """Holds no credentials: each process that uses it finds its own in its environment."""

    url: str

    def open(self, key: str) -> IO[bytes]:
        with _plain_errors():
            return io.BufferedReader(_Download(iter(self._client().get(key).stream(1 << 20))))

    def size(self, key: str) -> int:
        with _plain_errors():
            return int(self._client().head(key)["size"])

    def upload(self, key: str, path: Path) -> None:
        """The object appears whole or not at all. A large one goes up in parts."""
        part = max(_PART, path.stat().st_size // _MOST_PARTS)
        with _plain_errors():
            self._client().put(key, path, chunk_size=part, max_concurrency=4)

    def delete(self, key: str) -> None:
        with _plain_errors():
            self._client().delete(key)

    def list(self, folder: str, deep: bool = True) -> Sequence[Listed]:
        try:
            with _plain_errors():
                client = self._client()
                pages = (
                    client.list(folder, chunk_size=1000)
                    if deep
                    else [client.list_with_delimiter(folder)["objects"]]
                )
                return [
                    Listed.of(entry["path"], entry["size"], entry["e_tag"], entry["last_modified"])
                    for page in pages
                    for entry in page
                ]
        except OddKey:
            if self.url.partition(":")[0] not in _S3:
                raise
        return self._list_any_keys(folder, deep)

    def _list_any_keys(self, folder: str, deep: bool) -> Sequence[Listed]:
        """One odd key makes obstore fail a whole page. AWS's own client, which starts slowly, does not."""
        from botocore.exceptions import BotoCoreError, ClientError

        prefix = f"{folder.rstrip('/')}/" if folder else ""
        try:
            pages = _aws_client(os.environ).get_paginator("list_objects_v2")
            return [
                Listed.of(entry["Key"].rstrip("/"), entry["Size"], entry["ETag"], entry["LastModified"])
                for page in pages.paginate(
                    Bucket=self.url.partition("://")[2], Prefix=prefix, Delimiter="" if deep else "/"
                )
                for entry in page.get("Contents", ())
            ]
        except (BotoCoreError, ClientError) as error:
            raise OSError(errno.EIO, redact(str(error).partition(": ")[0])) from error

    def _client(self) -> Any:
        cloud = (pair for pair in os.environ.items() if pair[0].startswith(("AWS_", "GOOGLE_", "AZURE_")))
        return _connect(self.url, frozenset(cloud))


def split_url(url: str) -> tuple[Bucket, str]:
    """A URL's bucket, and the key or folder in it."""
    scheme, _, rest = url.partition("://")
    name, _, key = rest.partition("/")
    if scheme not in _SCHEMES:
        kinds = ", ".join(f"{known}://" for known in _SCHEMES)
        raise UsageError(f"{redact(url)} is not a kind of storage that Lakegate can use; it knows {kinds}.")
    if not re.fullmatch(r"[\w.-]+", name):
        raise UsageError(
            f"Write a bucket's URL as {scheme}://bucket/folder. Credentials belong in the environment."
        )
    return Bucket(f"{scheme}://{name}"), key


def s3_options(environment: Mapping[str, str]) -> dict[str, str]:
    """What AWS's own tools make of the environment, where the library would differ."""
    is_anonymous = environment.get("AWS_SKIP_SIGNATURE", "").lower() == "true"
    if not is_anonymous and not any(environment.get(name) for name in _CREDENTIALS):
        # The library would now ask the machine's metadata service, and act as the machine.
        if environment.get("AWS_PROFILE"):
            raise UsageError(
                "Lakegate does not read AWS profiles. Put this one's keys in the environment: "
                'eval "$(aws configure export-credentials --format env)"'
            )
        if environment.get("AWS_EC2_METADATA_DISABLED", "").lower() == "true":
            raise UsageError("There are no S3 credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
    endpoints = (environment.get(f"AWS_{name}") for name in ("ENDPOINT_URL_S3", "ENDPOINT_URL", "ENDPOINT"))
    endpoint = next(filter(None, endpoints), None)
    if endpoint and not re.fullmatch(r"https?://[\w.:\[\]-]+(/\S*)?", endpoint):
        raise UsageError("AWS_ENDPOINT_URL must look like https://host:port.")
    return {"endpoint": endpoint.rstrip("/")} if endpoint else {}


@lru_cache(maxsize=16)
def _connect(url: str, variables: frozenset[tuple[str, str]]) -> Any:
    from obstore import store

    environment = dict(variables)
    config: Any = s3_options(environment) if url.partition(":")[0] in _S3 else {}
    # A transfer may take hours, so only silence ends it.
    client: Any = {"timeout": timedelta(days=1), "read_timeout": timedelta(seconds=60)}
    if config.get("endpoint", "").startswith("http://"):
        client["allow_http"] = True
    attempts = environment.get("AWS_MAX_ATTEMPTS", "")
    retries: Any = {
        "max_retries": max(int(attempts) if attempts.isdecimal() else _ATTEMPTS, 1) - 1,
        "retry_timeout": timedelta(minutes=2),
        "backoff": {"init_backoff": timedelta(seconds=0.25), "max_backoff": timedelta(seconds=5), "base": 3},
    }
    return store.from_url(url, config=config, client_options=client, retry_config=retries)


def _aws_client(environment: Mapping[str, str]) -> Any:
    from botocore import UNSIGNED, config, session

    is_anonymous = environment.get("AWS_SKIP_SIGNATURE", "").lower() == "true"
    return session.get_session().create_client(
        "s3",
        region_name=environment.get("AWS_REGION") or environment.get("AWS_DEFAULT_REGION") or "us-east-1",
        endpoint_url=s3_options(environment).get("endpoint"),
        aws_access_key_id=environment.get("AWS_ACCESS_KEY_ID"),  # As for obstore, these win over a profile.
        aws_secret_access_key=environment.get("AWS_SECRET_ACCESS_KEY"),
        aws_session_token=environment.get("AWS_SESSION_TOKEN"),
        config=config.Config(signature_version=UNSIGNED if is_anonymous else None),
    )


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        from obstore.exceptions import BaseError
    except ImportError:
        raise missing_extra("s3", "Object storage") from None
    try:
        yield
    except (BaseError, OSError, ValueError) as error:
        text = str(error)
        if re.search("empty path segment|illegal character sequence", text):
            raise OddKey(errno.EIO, f"{_cause(text)}; rename that object") from error
        is_absent = isinstance(error, FileNotFoundError) and "NoSuchBucket" not in text
        raise OSError(errno.ENOENT if is_absent else errno.EIO, _cause(text)) from error


def _cause(text: str) -> str:
    """The store's own verdict. Its full answer can quote the request's signature, so that is left out."""
    if code := re.search(r"<Code>(\w+)</Code>", text):
        return f"the store answered {code[1]}"
    if status := re.search(r"status code: (\d{3}[A-Za-z ]*)", text):
        return f"the store answered {status[1].strip()}"
    if host := re.search(r"Error performing .*?(https?://[^/\s]+)", text):
        return f"{host[1]} does not answer"
    return redact(text.partition("\n")[0][:300])


class _Download(io.RawIOBase):
    def __init__(self, chunks: Iterator[Any]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._rest:
            with _plain_errors():
                self._rest = memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size] = self._rest[:size]
        self._rest = self._rest[size:]
        return size
