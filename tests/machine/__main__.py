"""Run many sequences, going on past failures, and count their steps. From tests/: python -m machine 0-499"""

import argparse
import gc
import logging
import os
import tempfile
import time
import traceback
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, nullcontext
from itertools import chain

import conftest  # noqa: F401 - it keeps dependencies from calling home.
import pytest
from machine.sequences import run_sequence
from team.fixtures import point_at
from team.servers import S3, Postgres
from team.warehouse import Warehouse


def main():
    parser = argparse.ArgumentParser(prog="python -m machine", description=__doc__)
    parser.add_argument("seeds", nargs="+", type=_seeds, help="seeds, or ranges such as 0-499")
    parser.add_argument(
        "--team",
        action="store_true",
        help="start PostgreSQL and S3, for the catalog, the storage and an export",
    )
    options = parser.parse_args()
    logging.getLogger("lakegate").setLevel(logging.ERROR)
    gc.set_threshold(500_000)  # As the command line does, for speed.
    tally, failed = Counter(), []
    with ExitStack() as stack:
        new_servers = _start_servers(stack) if options.team else lambda: nullcontext({})
        started = time.process_time()
        for seed in chain.from_iterable(options.seeds):
            try:
                with new_servers() as servers:
                    run_sequence(seed, tally, **servers)
            except KeyboardInterrupt:
                break
            except (Exception, pytest.fail.Exception):
                failed.append(seed)
                print(f"Seed {seed} failed.\n{traceback.format_exc(limit=-3)}", flush=True)
    passed, seconds = tally.pop("sequences", 0), time.process_time() - started
    print(f"{passed} sequences passed and {len(failed)} failed, in {seconds:.0f} CPU seconds.")
    print(", ".join(f"{count} {kind}" for kind, count in tally.most_common()))
    if failed:
        raise SystemExit(f"The seeds that failed: {' '.join(map(str, failed))}")


def _seeds(text):
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def _start_servers(stack):
    postgres, s3 = stack.enter_context(closing(Postgres())), stack.enter_context(closing(S3()))
    point_at(s3, stack.enter_context(pytest.MonkeyPatch.context()))

    @contextmanager
    def new_servers():
        catalog, warehouse = postgres.new_database(), Warehouse(postgres)
        with tempfile.TemporaryDirectory(prefix="machine-cache-") as cache:
            os.environ["LAKEGATE_CACHE_DIR"] = cache
            try:
                settings = {"catalog": postgres.url(catalog), "storage": s3.new_bucket()}
                yield {"settings": settings, "warehouse": warehouse}
            finally:
                for database in (catalog, warehouse.name):
                    postgres.execute(f"DROP DATABASE {database} WITH (FORCE)")

    return new_servers


if __name__ == "__main__":
    main()
