import subprocess
import sys

import pytest

from fewtag import FewtagError
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.windows import region_levels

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
    cache.put({cache_key(n): bytes(dim * (4 + sum(region_levels(dim)))) for n in range(100)})
    assert region_levels(dim)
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


def test_the_command_shows_and_clears_even_a_damaged_cache(run):
    Cache().put({b"key": VALUE})
    assert "1 entries" in run("cache").out
    Cache().path.write_bytes(b"damaged" * 1000)
    with pytest.raises(FewtagError, match="fewtag cache --clear"):
        Cache().get([b"key"])
    assert "0 entries" in run("cache", "--clear").out
    assert Cache().get([b"key"]) == {}
