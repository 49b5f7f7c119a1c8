"""The classes that dlt asks of a destination."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from dlt.common.configuration import configspec
from dlt.common.configuration.container import Container
from dlt.common.destination import Destination, DestinationCapabilitiesContext
from dlt.common.destination.client import DestinationClientConfiguration, JobClientBase, LoadJob
from dlt.common.destination.configuration import ParquetFormatConfiguration
from dlt.common.storages.load_package import LoadPackageStateInjectableContext
from dlt.destinations.job_impl import FinalizedLoadJob

from lakegate.dlt.load import land, log
from lakegate.dlt.normalizer import DataItemNormalizer, keep_values
from lakegate.dlt.tables import LoadedTable


@configspec
class Configuration(DestinationClientConfiguration):
    destination_type: str = dataclasses.field(default="lakegate", init=False, repr=False, compare=False)
    project: str = "."

    def __str__(self) -> str:
        return self.project


class Client(JobClientBase):
    """dlt may split a table into many jobs. They do nothing; the whole load lands when it is complete."""

    config: Configuration

    def create_load_job(self, table: Any, file_path: str, load_id: str, restore: bool = False) -> LoadJob:
        return FinalizedLoadJob(file_path)

    def complete_load(self, load_id: str) -> None:
        """Deliver the load's tables to the lake. If this fails, dlt keeps the load and calls again."""
        package = Container()[LoadPackageStateInjectableContext].storage.get_load_package_info(load_id)
        files: dict[str, list[Path]] = {}
        for job in sorted(package.jobs["completed_jobs"], key=lambda job: (job.created_at, job.file_path)):
            files.setdefault(job.job_file_info.table_name, []).append(Path(job.file_path))
        tables = [
            LoadedTable(
                name,
                paths,
                self.schema.get_table_columns(name, include_incomplete=True),
                self._disposition(name),
            )
            for name, paths in files.items()
            if name not in self.schema.dlt_table_names()
        ]
        if not isinstance(self.schema.data_item_normalizer, DataItemNormalizer):
            log.warning("dlt may have changed values before the gate saw them. Unset its `json_normalizer`.")
        land(self.config.project, load_id, tables)

    def _disposition(self, table: str) -> str:
        return str(self.prepare_load_table(table).get("write_disposition"))

    def initialize_storage(self, truncate_tables: Iterable[str] | None = None) -> None:
        """Do nothing: a feed's `mode` says what a delivery replaces, so nothing is truncated."""

    def is_storage_initialized(self) -> bool:
        return True

    def drop_storage(self) -> None:
        """Do nothing: what was received is never dropped, only withdrawn with `recall`."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Do nothing: the lake is open only while a load lands."""


class lakegate(Destination[Configuration, Client]):
    """dlt names a destination, and its section of the configuration, after this class."""

    spec = Configuration

    def _raw_capabilities(self) -> DestinationCapabilitiesContext:
        capabilities = DestinationCapabilitiesContext.generic_capabilities()
        keep_values(capabilities)
        # Version 2.6 keeps nanoseconds, and frames of differing types then go to separate files.
        capabilities.parquet_format = ParquetFormatConfiguration(
            version="2.6", arrow_concat_promote_options="default"
        )
        capabilities.supported_merge_strategies = ["delete-insert", "upsert", "scd2"]
        # Names and nesting stay as the source has them: matching headers is the row gate's work.
        capabilities.naming_convention = "direct"
        capabilities.max_table_nesting = 0
        return capabilities

    @property
    def client_class(self) -> type[Client]:
        return Client
