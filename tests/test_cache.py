import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from filelock import FileLock

from fewtag import Tagger
from fewtag.encoders import backends
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.windows import windows_that_fit

VALUE = bytes(20_000)
WRITER = """
import sys
from fewtag.encoders.cache import Cache
from fewtag.encoders.cache import cache_key
cache = Cache()
for number in range(int(sys.argv[2])):
    cache.put({cache_key(sys.argv[1], number): bytes([number % 256]) * 20_000})
    print(number, flush=True)
"""


def hits_of_a_run(folder, names):
    cache, hits = Cache(folder, max_bytes=1_000_000), 0
    for key in map(cache_key, names):
        if cache.get([key]):
            hits += 1
        else:
            cache.put({key: VALUE})
    assert cache.usage()[1] <= 1_000_000
    return hits


def test_a_folder_larger_than_the_bound_still_gets_hits(tmp_path):
    assert hits_of_a_run(tmp_path, range(120)) == 0
    stored, _ = Cache(tmp_path).usage()
    assert stored > 40
    assert hits_of_a_run(tmp_path, range(120)) == stored
    assert hits_of_a_run(tmp_path, range(-3, 120)) > stored / 2


def test_a_new_folder_displaces_an_old_one(tmp_path):
    hits_of_a_run(tmp_path, range(120))
    hits_of_a_run(tmp_path, range(200, 220))
    assert hits_of_a_run(tmp_path, range(200, 220)) == 20


@pytest.mark.parametrize("dim", [384, 512, 768, 1024, 1152, 2048])
def test_an_image_takes_at_most_70_kb(tmp_path, dim):
    cache = Cache(tmp_path)
    cache.put(
        {
            cache_key(n): bytes(dim * (4 + sum(n * n for n in windows_that_fit(dim))))
            for n in range(100)
        }
    )
    assert windows_that_fit(dim)
    assert cache.usage()[1] <= 100 * 70_000


def test_two_processes_at_once_and_a_kill():
    def start(name, count):
        return subprocess.Popen(
            [sys.executable, "-c", WRITER, name, str(count)], stdout=subprocess.PIPE
        )

    with start("steady", 60) as steady, start("doomed", 5_000) as doomed:
        confirmed = [int(doomed.stdout.readline()) for _ in range(30)]
        doomed.kill()
        steady.communicate()
    assert steady.returncode == 0
    for name, numbers in (("steady", range(60)), ("doomed", confirmed)):
        expected = {cache_key(name, number): bytes([number]) * 20_000 for number in numbers}
        assert Cache().get(list(expected)) == expected


@pytest.mark.parametrize("noted_by", ["its end", "a write"])
def test_a_use_that_is_noted_later_still_keeps_an_entry(tmp_path, noted_by):
    old, new = ([cache_key(at) for at in range(start, start + 200)] for start in (0, 200))
    Cache(tmp_path, 1_000_000).put(dict.fromkeys(old, bytes(10_000)))
    reader = Cache(tmp_path, 1_000_000)
    used = list(reader.get(old[:20], note_later=True))
    if noted_by == "its end":
        reader.note_uses()
    writer = Cache(tmp_path, 1_000_000) if noted_by == "its end" else reader
    writer.put(dict.fromkeys(new[:50], bytes(10_000)))
    assert (len(writer.get(used)), len(writer.get(new))) == (20, 50)


def test_the_command_shows_and_clears_the_cache(run):
    Cache().put({b"key": VALUE})
    assert "1 entries" in run("cache").out
    assert "0 entries" in run("cache", "--clear").out
    assert Cache().get([b"key"]) == {}


def test_what_many_want_at_once_is_made_once():
    made = []

    def make():
        made.append(1)
        time.sleep(0.1)
        return VALUE

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: Cache().once(b"key", make, "test"), range(4))) == {VALUE}
    assert made == [1]


@pytest.fixture
def scores(tiny, shop, monkeypatch):
    """Of a whole run in 8 bits, which caches graphs, features and texts."""
    monkeypatch.setattr(backends, "_NARROWEST_FOR_INT8", 0)

    def of_a_run():
        tagger = Tagger.fit(shop.examples, encoder=tiny)
        found = [list(result.scores.values()) for result in tagger.tag(sorted(shop.truth)[:6])]
        return np.append(found, tagger.encoder.texts(["red"])).tolist()

    return of_a_run


@pytest.mark.parametrize(
    "damage",
    [
        "zeroblob(length(value))",
        "CAST(x'ffffffff' || substr(value, 5) AS BLOB)",
        "substr(value, 1, length(value) / 2)",
        "(SELECT value FROM entries ORDER BY length(value) LIMIT 1)",
        "x''",
        "7",
    ],
)
def test_damaged_entries_are_made_again(damage, scores):
    wanted = scores()
    with closing(sqlite3.connect(Cache().path)) as database, database:
        database.execute(f"UPDATE entries SET value = {damage}")
    assert scores() == wanted


@pytest.mark.parametrize("seed", range(5))
def test_a_damaged_file_changes_no_score(seed, scores):
    wanted, data, random = (
        scores(),
        bytearray(Cache().path.read_bytes()),
        np.random.default_rng(seed),
    )
    for start in random.integers(len(data) - 500, size=30) if seed else [0]:
        data[start : start + 500] = random.bytes(500)
    Cache().path.write_bytes(data)
    assert scores() == wanted


def test_damaged_tables_are_made_again():
    cache, random = Cache(), np.random.default_rng(0)
    cache.put({b"key": VALUE})
    sound = cache.path.read_bytes()
    for place in random.integers(sound.index(b"CREATE"), 4_096, size=40):
        cache.path.write_bytes(sound[:place] + b"\xff" + sound[place + 1 :])
        for _ in range(2):
            assert cache.get([b"key"]) in ({}, {b"key": VALUE})
            cache.put({b"key": VALUE})
        assert cache.get([b"key"]) == {b"key": VALUE}


def test_a_read_only_cache_serves_what_it_has(scores, monkeypatch):
    wanted, connect = scores(), sqlite3.connect
    # Permissions would not stop a test that runs as root.
    monkeypatch.setattr(
        sqlite3, "connect", lambda path, **rest: connect(f"file:{path}?mode=ro", uri=True, **rest)
    )
    monkeypatch.setattr(backends.SiglipEncoder, "encode_images", None)
    assert scores() == wanted


def test_a_cache_that_cannot_be_made_costs_one_warning(scores, tmp_path, monkeypatch, caplog):
    wanted = scores()
    (tmp_path / "file").touch()
    monkeypatch.setenv("FEWTAG_CACHE", str(tmp_path / "file/cache"))
    assert scores() == wanted
    assert caplog.text.count("FEWTAG_CACHE") == 1


@pytest.mark.parametrize("lock", ["EXCLUSIVE", "IMMEDIATE"])
def test_a_held_cache_is_waited_for_once(lock, scores, monkeypatch, caplog):
    wanted, connect, timeouts = scores(), sqlite3.connect, []

    def impatient(path, timeout):
        timeouts.append((timeout, "locked" in caplog.text))
        return connect(path, timeout=0)

    monkeypatch.setattr(sqlite3, "connect", impatient)
    with closing(connect(Cache().path, isolation_level=None)) as other_program:
        other_program.execute(f"BEGIN {lock}")
        assert scores() == wanted
    assert caplog.text.count("locked") == 1
    assert {timeout for timeout, has_failed in timeouts if has_failed} == {0}

    Cache().put({b"key": VALUE})
    assert Cache().get([b"key"]) == {b"key": VALUE}
    assert timeouts[-1][0] > 0


def test_a_stopped_conversion_in_another_process_is_waited_for_once(monkeypatch):
    monkeypatch.setattr("fewtag.encoders.cache._SECONDS_FOR_MAKING", 0.01)
    cache = Cache()
    with FileLock(cache.path.with_name("graph.lock")):
        assert cache.once(b"first", lambda: VALUE, "graph") == VALUE
        monkeypatch.setattr("fewtag.encoders.cache._SECONDS_FOR_MAKING", "no number")
        assert cache.once(b"second", lambda: VALUE, "graph") == VALUE
