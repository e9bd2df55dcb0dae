"""What a duplicate is: the id and the window."""

import random
import time

import pytest

from harness.system import wait_until

WINDOW = 3


def test_ten_messages_with_one_id_leave_one_until_the_window_ends(
        start_proxy, connect, direct, queue):
    proxy = start_proxy(window=f"{WINDOW}s")
    client = connect(proxy)
    for number in range(10):
        client.publish(queue, b"body %d" % number, message_id="a")
    assert client.outcomes() == ["ack"] * 10
    assert direct.bodies(queue) == [b"body 0"]
    assert proxy.metric("dropped_total", vhost="/", exchange="") == 9
    assert proxy.metric("dropped_bytes_total") == 9 * len(b"body 0")
    assert proxy.metric("forwarded_total") == proxy.metric("forwarded_total", reason="first") == 1

    time.sleep(WINDOW + 0.1)
    client.publish(queue, b"after the window", message_id="a")
    client.publish(queue, b"in the new window", message_id="a")
    assert client.outcomes() == ["ack"] * 12
    assert direct.bodies(queue) == [b"after the window"]


def test_the_window_runs_from_the_first_copy_and_duplicates_do_not_extend_it(
        start_proxy, connect, direct, queue):
    client = connect(start_proxy(window=f"{WINDOW}s"))
    first_sent = time.monotonic()
    client.publish_confirmed(queue, message_id="a")
    first_confirmed = time.monotonic()

    def a_copy_passes():
        sent = time.monotonic()
        client.publish_confirmed(queue, message_id="a")
        passed = direct.depth(queue) == 2
        assert passed or sent < first_confirmed + WINDOW + 0.05, "dropped outside the window"
        return passed
    wait_until(a_copy_passes)
    assert time.monotonic() - first_sent > WINDOW - 0.1


def test_a_shorter_window_after_a_restart_applies_to_stored_ids(
        start_proxy, connect, direct, queue):
    proxy = start_proxy(window="1h")
    connect(proxy).publish_confirmed(queue, b"first", message_id="a")
    time.sleep(1.1)
    proxy.restart(window="1s")
    connect(proxy).publish_confirmed(queue, b"second", message_id="a")
    assert direct.bodies(queue) == [b"first", b"second"]


def test_other_properties_do_not_count(proxy, connect, direct, queue):
    client = connect(proxy)
    client.publish(queue, b"first", message_id="a")
    client.publish(queue, b"second", message_id="a", mandatory=True, content_type="text/plain",
                   content_encoding="utf-8", headers={"attempt": 2}, delivery_mode=2, priority=3,
                   correlation_id="c", reply_to="r", expiration="600000", timestamp=1, type="t",
                   user_id="guest", app_id="app")
    assert client.outcomes() == ["ack", "ack"]
    assert direct.bodies(queue) == [b"first"]


@pytest.mark.parametrize("message_id", [None, ""])
def test_a_missing_or_empty_id_is_always_forwarded(message_id, proxy, connect, direct, queue):
    client = connect(proxy)
    for _ in range(3):
        client.publish_confirmed(queue, b"same", message_id=message_id, correlation_id="same")
    assert direct.depth(queue) == 3
    assert proxy.metric("forwarded_total", reason="no_id") == 3


def test_ids_are_compared_as_bytes(proxy, connect, direct, queue):
    ids = [b"a", b"A", b"a ", b"a\0", b"a\0b", b"a\0c", b"\0", b"\xff", b"\xfe",
           "\u00e9".encode(), "e\u0301".encode(), b"x" * 254 + b"1", b"x" * 254 + b"2"]
    client = connect(proxy)
    for message_id in ids * 2:
        assert client.publish_confirmed(queue, message_id, message_id=message_id) == "ack"
    assert direct.bodies(queue) == ids


@pytest.mark.parametrize("size", [0, 1, 131064, 131065, 3_000_000])
def test_a_body_of_any_size_is_forwarded_once_and_intact(size, proxy, connect, direct, queue):
    body = random.Random(size).randbytes(size)
    client = connect(proxy)
    client.publish(queue, body, message_id="a")
    client.publish_confirmed(queue, body, message_id="a")
    client.publish(queue, body, message_id="a")
    client.publish(queue, b"next", message_id="b")
    assert client.outcomes() == ["ack"] * 4
    assert direct.bodies(queue) == [body, b"next"]
    assert proxy.metric("dropped_bytes_total") == 2 * size


def test_kill_9_forgets_no_confirmed_id(proxy, connect, direct, queue):
    ids = [f"id-{number}" for number in range(3000)]
    client = connect(proxy)
    for message_id in ids:
        client.publish(queue, b"before", message_id=message_id)
    client.outcome(500)
    proxy.kill()
    client.wait_for_end()
    confirmed = {ids[tag - 1] for tag in client.confirms[1].outcomes}

    client = connect(proxy.start())
    for message_id in ids:
        client.publish(queue, b"after", message_id=message_id)
    assert set(client.outcomes()) == {"ack"}
    arrived = [(found.properties.message_id, found.body) for found in direct.drain(queue)]
    assert {message_id for message_id, _ in arrived} == set(ids)
    assert not confirmed & {message_id for message_id, body in arrived if body == b"after"}


@pytest.mark.parametrize("shuffled", [False, True], ids=["same order", "shuffled"])
def test_eight_racing_connections_give_one_copy_of_each_id(shuffled, proxy, connect, direct, queue):
    ids = [b"id-%03d" % number for number in range(300)]
    clients = [connect(proxy) for _ in range(8)]
    orders = [random.Random(seed).sample(ids, len(ids)) if shuffled else ids for seed in range(8)]
    for start in range(0, len(ids), 50):
        for client, order in zip(clients, orders):
            client.send_bytes(*(frame for message_id in order[start:start + 50]
                                for frame in client.prepare(queue, message_id,
                                                            message_id=message_id)))
    for client in clients:
        assert client.outcomes() == ["ack"] * len(ids)
    assert sorted(direct.bodies(queue)) == ids
    assert proxy.metric("dropped_total") == 7 * len(ids)
