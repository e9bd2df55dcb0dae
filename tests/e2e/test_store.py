"""The local store under the real binary: its folder, its limits and its failures."""

import random
import re
import resource
import struct

import pytest

from harness.proxy import flags, run
from harness.system import HOST, free_port

PAGE = 4096


def publish_ids(client, queue, ids):
    client.send_bytes(*(chunk for number in ids
                        for chunk in client.prepare(queue, message_id=f"id-{number}")))
    assert set(client.outcomes()) == {"ack"}


def run_on(proxy):
    """Runs another proxy on the same store, expecting it to end by itself."""
    return run(*flags({"store": proxy.store, "listen": f"{HOST}:{free_port()}",
                       "metrics": f"{HOST}:{free_port()}"}))


def limit_files(proxy, size):
    """A full disk that needs no privilege: writes past this offset fail."""
    resource.prlimit(proxy.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@pytest.fixture
def short_queue(direct):
    """Accepts every message and keeps few, which spares the broker."""
    return direct.queue(arguments={"x-max-length": 1})


def test_a_second_process_is_refused_and_the_first_goes_on(proxy, connect, direct, queue):
    publish_ids(connect(proxy), queue, [1])
    second = run_on(proxy)
    assert second.returncode != 0
    assert f"{proxy.store}: it is in use by another amqp-dedup process" in second.stderr
    publish_ids(connect(proxy), queue, [1])
    assert direct.depth(queue) == 1
    assert run("stats", "--store", proxy.store).returncode == 0


def test_on_a_full_disk_the_newest_ids_are_kept_until_room_returns(proxy, connect, short_queue):
    limit_files(proxy, (proxy.store / "data.mdb").stat().st_size)
    client = connect(proxy)
    publish_ids(client, short_queue, range(8000))
    assert proxy.metric("forwarded_total") == 8000
    assert proxy.metric("store_failing") == 1
    assert proxy.metric("store_errors_total") > 0
    publish_ids(client, short_queue, [7999])
    assert proxy.metric("dropped_total") == 1
    publish_ids(client, short_queue, [0])
    assert proxy.metric("dropped_total") == 1

    limit_files(proxy, resource.RLIM_INFINITY)
    proxy.wait_for_metric("store_failing", 0)
    assert len(re.findall("cannot write to the store .*File too large", proxy.log)) == 1
    assert proxy.log.count("is writable again") == 1
    proxy.kill()
    publish_ids(connect(proxy.start()), short_queue, [7999])
    assert proxy.metric("dropped_total") == 1


def test_it_starts_and_deduplicates_with_no_room_for_a_file(start_proxy, connect, direct, queue):
    proxy = start_proxy(wrapper=["prlimit", f"--fsize={4 * PAGE}:unlimited"])
    publish_ids(connect(proxy), queue, [1, 2, 1])
    assert direct.depth(queue) == 2
    assert proxy.metric("store_failing") == 1
    assert proxy.get("/readyz")[0] == 200


DAMAGE = {
    "garbage": lambda data: random.Random(1).randbytes(len(data)),
    "garbage after the meta pages":
        lambda data: data[:2 * PAGE] + random.Random(2).randbytes(len(data) - 2 * PAGE),
    "truncated": lambda data: data[:3 * PAGE + 100],
    "empty": lambda data: b"",
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_store_is_set_aside(proxy, connect, direct, queue, kind):
    publish_ids(connect(proxy), queue, range(500))
    proxy.stop()
    file = proxy.store / "data.mdb"
    damaged = DAMAGE[kind](file.read_bytes())
    file.write_bytes(damaged)

    proxy.start()
    assert "is damaged" in proxy.log
    assert proxy.metric("store_set_aside_total") == 1
    assert (proxy.store / "data.mdb.damaged").read_bytes() == damaged
    publish_ids(connect(proxy), queue, [0, 0])
    assert direct.depth(queue) == 501
    assert proxy.restart().metric("store_set_aside_total") == 0
    assert proxy.metric("ids") == 1


def test_a_newer_format_is_refused_untouched(proxy):
    def format_record(version):
        return bytes(8) + struct.pack("<Ii", version, ~version)

    proxy.stop()
    file = proxy.store / "data.mdb"
    assert format_record(1) in file.read_bytes()
    newer = file.read_bytes().replace(format_record(1), format_record(2))
    file.write_bytes(newer)
    result = run_on(proxy)
    assert result.returncode != 0
    assert "newer format" in result.stderr
    assert file.read_bytes() == newer
    assert list(proxy.store.iterdir()) == [file]


def test_past_max_ids_the_oldest_go_with_one_warning(start_proxy, connect, short_queue):
    proxy = start_proxy(max_ids=100, window="1h")
    client = connect(proxy)
    publish_ids(client, short_queue, range(100))
    assert proxy.metric("effective_window_seconds") == 3600
    publish_ids(client, short_queue, range(100, 300))
    assert proxy.metric("ids") == 100
    assert proxy.metric("evicted_total") == 200
    assert proxy.metric("effective_window_seconds") < 600
    assert proxy.log.count("has reached --max-ids (100)") == 1
    publish_ids(client, short_queue, range(200, 300))
    publish_ids(client, short_queue, [199])
    assert proxy.metric("dropped_total") == 100


def test_a_shorter_window_after_a_restart_frees_stored_ids(start_proxy, connect, direct, queue):
    proxy = start_proxy(window="1h")
    publish_ids(connect(proxy), queue, range(300))
    assert proxy.restart().metric("ids") == 300
    proxy.restart(window="200ms").wait_for_metric("ids", 0)
    publish_ids(connect(proxy.restart(window="1h")), queue, range(300))
    assert direct.depth(queue) == 600


def test_the_file_stops_growing(start_proxy, connect, short_queue):
    proxy = start_proxy(window="100ms")
    file = proxy.store / "data.mdb"
    size = file.stat().st_size
    client = connect(proxy)
    count = 12000
    assert count * 28 > size, "with no reuse of space, these ids would not fit"
    for first in range(0, count, 2000):
        publish_ids(client, short_queue, range(first, first + 2000))
        proxy.wait_for_metric("ids", 0)
    assert file.stat().st_size == proxy.metric("store_bytes") == size
