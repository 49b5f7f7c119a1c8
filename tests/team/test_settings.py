"""Wrong settings and missing extras. No server or client is started here."""

import sys

import meters
import pytest
from projects import Project

from lakegate import UsageError
from lakegate.storage.buckets import s3_options
from lakegate.storage.stores import open_store

KEYS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "hunter2"}


@pytest.mark.parametrize(
    ("setting", "modules", "package"),
    [
        ({"catalog": "postgresql://127.0.0.1/lake"}, ["psycopg"], "psycopg[binary]"),
        ({"storage": "s3://lake"}, ["obstore", "obstore.exceptions"], "obstore"),
        ({"spark": "local[1]"}, ["pyspark"], "pyspark[connect]"),
    ],
)
def test_a_missing_extra_gives_the_install_command(tmp_path, monkeypatch, setting, modules, package):
    monkeypatch.setenv("LAKEGATE_CACHE_DIR", str(tmp_path / "cache"))
    for name in modules:
        monkeypatch.setitem(sys.modules, name, None)
    project = Project(tmp_path / "project", setting)
    meters.define(project)
    project.drop("readings", meters.name(1), meters.readings(1))
    command = project.cli("run", code=2).err.partition("Run: pip install ")[2]
    assert f'"{package}' in command and "lakegate" not in command


@pytest.mark.parametrize(
    "url",
    ["ftp://lake/a", "s3://", "s3://key:hunter2@lake/a", "s3://lake/../a", "s3://lake/a?secret=hunter2"],
)
def test_a_wrong_storage_url_is_refused_without_its_secret(tmp_path, url):
    with pytest.raises(UsageError) as raised:
        open_store(url, tmp_path)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("environment", "advice"),
    [
        ({"AWS_EC2_METADATA_DISABLED": "True"}, "no S3 credentials"),
        ({"AWS_PROFILE": "metering"}, "export-credentials"),
        ({**KEYS, "AWS_ENDPOINT_URL": "127.0.0.1:9000"}, "must look like"),
    ],
)
def test_an_environment_that_cannot_work_is_refused(environment, advice):
    with pytest.raises(UsageError, match=advice):
        s3_options(environment)


def test_the_endpoint_for_s3_wins_over_the_general_one():
    endpoints = {"AWS_ENDPOINT_URL": "http://127.0.0.1:1", "AWS_ENDPOINT_URL_S3": "http://127.0.0.1:2/"}
    assert s3_options(KEYS | endpoints) == {"endpoint": "http://127.0.0.1:2"}
