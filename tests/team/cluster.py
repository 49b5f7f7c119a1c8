"""A private Spark cluster on loopback: two executor processes, also served through Spark Connect."""

import os
import shlex
import shutil
import sys
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from team.servers import free_port, require

MASTER = "local-cluster[2,1,512]"
_SMALL_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@contextmanager
def running_cluster(folder, patch):
    """Yields the Spark Connect URL. The executors inherit the environment as it is now."""
    require(all(map(find_spec, ["pyspark", "grpc", "sqlglot"])), "pyspark")
    require(os.environ.get("JAVA_HOME") or shutil.which("java"), "Java")
    from lakegate.engine.cluster import spark_session, stop_application

    # Executors keep their logs in Spark's home, which should not be the installed package.
    for name in ("bin", "jars", "python"):
        (folder / name).symlink_to(Path(find_spec("pyspark").origin).parent / name)
    port = free_port()
    options = {
        "spark.driver.memory": "768m",
        "spark.driver.extraJavaOptions": _SMALL_JVM,
        "spark.executor.memory": "512m",
        "spark.executor.extraJavaOptions": _SMALL_JVM,
        "spark.sql.shuffle.partitions": 2,
        "spark.sql.warehouse.dir": folder / "warehouse",
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
    }
    words = [word for name, value in options.items() for word in ("--conf", f"{name}={value}")]
    patch.setenv("PYSPARK_SUBMIT_ARGS", shlex.join([*words, "pyspark-shell"]))
    patch.setenv("PYSPARK_PYTHON", sys.executable)
    patch.setenv("SPARK_HOME", str(folder))
    patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    patch.setenv("SPARK_LOCAL_HOSTNAME", "127.0.0.1")
    with spark_session(MASTER):
        try:
            yield f"sc://127.0.0.1:{port}"
        finally:
            stop_application()
