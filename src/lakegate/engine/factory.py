"""Choosing the engine that a project's settings ask for."""

from lakegate.engine.tasks import Engine
from lakegate.project import Settings
from lakegate.storage import Storage


def open_engine(settings: Settings, storage: Storage) -> Engine:
    """Return an engine that runs tasks on Spark if `spark:` is set, or else here. The caller closes it."""
    if settings.spark and not storage.scratch:  # Executors cannot see this machine's scratch space.
        from lakegate.engine.spark import SparkEngine

        return SparkEngine(settings.spark, storage, settings.threads, settings.memory_limit)
    return Engine(storage, settings.threads, settings.memory_limit, settings.spark)
