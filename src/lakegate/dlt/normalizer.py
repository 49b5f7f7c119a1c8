"""Carrying values through dlt unchanged.

dlt forces each value into the type of its column's first, and labels every time UTC. A destination has no
setting against either, so this module steps in, but only while the destination is Lakegate.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from dlt.common.configuration.container import Container
from dlt.common.configuration.providers import ConfigProvider
from dlt.common.configuration.specs.pluggable_run_context import PluggableRunContext
from dlt.common.data_types import TDataType
from dlt.common.destination import DestinationCapabilitiesContext
from dlt.common.json import json
from dlt.common.libs import pyarrow as dlt_arrow
from dlt.common.normalizers.json import TNormalizedRowIterator, relational
from dlt.common.schema import Schema
from dlt.common.typing import TLoaderFileFormat

AS_SENT = "_dlt_as_sent"
"""A column that holds each row as its source gave it, in dlt's typed JSON."""

_STAND_INS = {"timestamp": datetime(2000, 1, 1)}
"""For the types whose values dlt goes on to work on."""


def keep_values(capabilities: DestinationCapabilitiesContext) -> None:
    """Make dlt hand a destination with these capabilities each value as its source gave it."""
    capabilities.preferred_loader_file_format = "typed-jsonl"
    capabilities.supported_loader_file_formats = ["typed-jsonl", "parquet"]
    capabilities.loader_file_format_selector = _native_formats
    providers = Container()[PluggableRunContext].providers
    if _NormalizerSetting().name not in providers:
        providers.add_provider(_NormalizerSetting())


def _native_formats(
    preferred_loader_file_format: TLoaderFileFormat,
    supported_loader_file_formats: Sequence[TLoaderFileFormat],
    /,
    *,
    table_schema: Any,
) -> tuple[TLoaderFileFormat, Sequence[TLoaderFileFormat]]:
    """Keep dicts in JSON and frames in Parquet, whatever format was asked for: converting either loses."""
    table_schema.pop("file_format", None)  # It is this job's own copy.
    return preferred_loader_file_format, supported_loader_file_formats


def _is_ours(capabilities: DestinationCapabilitiesContext | None) -> bool:
    return capabilities is not None and capabilities.loader_file_format_selector is _native_formats


class _NormalizerSetting(ConfigProvider):
    """Answers dlt's setting `schema.json_normalizer` with this module."""

    def get_value(
        self, key: str, hint: type[Any], pipeline_name: str | None, *sections: str
    ) -> tuple[Any, str]:
        # Asked under a pipeline's name, it would answer before the user's general settings.
        is_asked = key == "json_normalizer" and not pipeline_name
        is_asked &= _is_ours(Container().get(DestinationCapabilitiesContext))
        return {"module": __name__} if is_asked else None, key

    @property
    def name(self) -> str:
        return "Lakegate's normalizer"

    @property
    def supports_secrets(self) -> bool:
        return False

    @property
    def supports_sections(self) -> bool:
        return True


class DataItemNormalizer(relational.DataItemNormalizer):
    """Adds `AS_SENT` to each row. dlt still types the row itself, so that its schema contracts apply."""

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        # A schema remembers its normalizer, and may go on to another destination.
        self._is_active = _is_ours(Container().get(DestinationCapabilitiesContext))

    def extend_schema(self, extend_tables: bool = True) -> None:
        super().extend_schema(extend_tables)
        if self._is_active and "detections" in self.schema.settings:
            # A variant column that is taken for times fails the load at its first other text.
            self.schema.remove_type_detection("iso_timestamp")

    def normalize_data_item(self, item: Any, load_id: str, table_name: str) -> TNormalizedRowIterator:
        rows = super().normalize_data_item(item, load_id, table_name)
        return _with_copies(rows) if self._is_active else rows

    def coerce_type(self, to_type: TDataType, from_type: TDataType, value: Any) -> Any:
        if not self._is_active:
            return super().coerce_type(to_type, from_type, value)
        try:
            super().coerce_type(to_type, from_type, value)
        except (ArithmeticError, OSError, TypeError) as error:
            # dlt makes a variant column on a ValueError, and fails the load for good on any other.
            raise ValueError(str(error)) from error
        # Only whether it fits matters, and dlt cannot write all that it makes, such as 65-bit integers.
        return _STAND_INS.get(to_type, value)


def _with_copies(rows: TNormalizedRowIterator) -> TNormalizedRowIterator:
    should_descend: Any = None
    while True:
        try:
            table, row = rows.send(should_descend)
        except StopIteration:
            return
        should_descend = yield table, {**row, AS_SENT: json.dumps(row)}


_relabels_times = dlt_arrow.should_normalize_py_arrow_item_column


def _relabels_times_for_others(column: Any, arrow_type: Any, tz: Any = None, caps: Any = None) -> bool:
    return not _is_ours(caps) and _relabels_times(column, arrow_type, tz, caps)


# Frames pass no normalizer. Once relabelled, a time with no zone cannot be told from one in UTC.
dlt_arrow.should_normalize_py_arrow_item_column = _relabels_times_for_others
