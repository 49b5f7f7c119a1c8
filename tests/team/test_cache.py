import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from lakegate import StorageError
from lakegate.storage.cache import Cache, Pins

SIZE = 100


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LAKEGATE_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("LAKEGATE_CACHE_SIZE", str(5 * SIZE))
    return Cache()


def content(number):
    return bytes([number]) * SIZE


def get(cache, number, pins=None):
    def is_whole(path):
        return path.stat().st_size == SIZE

    return cache.get(f"s3://lake/{number}", is_whole, lambda path: path.write_bytes(content(number)), pins)


def on_disk(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_the_least_recently_used_go_first(cache, tmp_path):
    paths = []
    for number in range(20):
        paths.append(get(cache, number))
        os.utime(paths[-1], (number, number))
        get(cache, 0)
        assert on_disk(tmp_path) <= 5 * SIZE
    assert [number for number, path in enumerate(paths) if path.exists()] == [0, 17, 18, 19]


def test_a_reader_keeps_its_files_while_others_fill_the_cache(cache, tmp_path):
    def read(first):
        pins = Pins()
        paths = {number: get(cache, number, pins) for number in range(first, first + 20)}
        return all(path.read_bytes() == content(number) for number, path in paths.items())

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(read, range(12)))
    get(cache, 99)
    assert on_disk(tmp_path) <= 5 * SIZE


@pytest.mark.parametrize("pins", [None, Pins()])
def test_a_copy_that_was_cut_short_is_fetched_again(cache, pins):
    get(cache, 1).write_bytes(b"short")
    assert get(cache, 1, pins).read_bytes() == content(1)


def test_a_failed_download_leaves_nothing(cache, tmp_path):
    def download(path):
        path.write_bytes(content(1))
        raise OSError

    with pytest.raises(OSError):
        cache.get("s3://lake/1", SIZE, download, None)
    assert on_disk(tmp_path) == 0


def test_what_a_dead_process_left_is_cleared_after_a_day(cache):
    old, recent = cache.draft("s3://lake/old"), cache.draft("s3://lake/recent")
    old.touch()
    recent.touch()
    os.utime(old, (0, 0))
    get(cache, 1)
    assert (old.exists(), recent.exists()) == (False, True)


@pytest.mark.skipif(os.name == "nt", reason="Windows gives each user a temporary folder")
def test_a_folder_that_others_can_enter_is_refused(cache, tmp_path):
    [folder] = tmp_path.iterdir()
    assert folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o777)
    with pytest.raises(StorageError, match="not private"):
        Cache()
    folder.chmod(0o700)
    folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    with pytest.raises(StorageError, match="not private"):
        Cache()
