"""The proxy's memory stays flat when a peer stops reading, and while connections come and go."""

import os
import re
import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from pika import spec

from harness.consumer import Consumer
from harness.direct import Direct
from harness.raw import RawClient
from harness.system import HOST, unique, wait_until

KIB, MIB = 1 << 10, 1 << 20
SOAK_ROUNDS = int(os.environ.get("E2E_SOAK_ROUNDS", 100))


@pytest.fixture
def proxy_defaults():
    """Left alone, ASan keeps 256 MB of freed memory and every call stack that it has seen."""
    frugal = "quarantine_size_mb=1:thread_local_quarantine_size_kb=64:malloc_context_size=2"
    return {"env": {"ASAN_OPTIONS": f"{os.environ.get('ASAN_OPTIONS', '')}:{frugal}"}}


def memory(proxy):
    status = Path(f"/proc/{proxy.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+) kB", status)[1]) * KIB


def descriptors(proxy):
    return len(os.listdir(f"/proc/{proxy.pid}/fd"))


def wait_for_standstill(progress):
    def stands_still():
        before = progress()
        time.sleep(1)
        return progress() == before
    wait_until(stands_still, "the traffic to stop", timeout=120)


def assert_flat(proxy, at_rest, limit):
    stalled = memory(proxy)
    time.sleep(1.5)
    later = memory(proxy)
    print(f"KiB at rest, stalled and later: {at_rest // KIB} {stalled // KIB} {later // KIB}")
    assert later - at_rest < limit
    assert later - stalled < MIB


class Flood(threading.Thread):
    """Publishes the ids 0, 1, 2... as fast as the socket takes them."""

    def __init__(self, client, queue):
        super().__init__(daemon=True)
        self.client, self.queue = client, queue
        self.sent, self.goal = 0, 100_000
        self.start()

    def run(self):
        self.client.socket.settimeout(None)
        while self.sent < self.goal:
            self.client.socket.sendall(b"".join(
                self.client.prepare(self.queue, bytes(2 * KIB), message_id=str(self.sent))))
            self.sent += 1


def take_ids(direct, queue):
    count = direct.depth(queue)
    consumer = Consumer(direct.client, queue, no_ack=True)
    return [int(consumer.next().properties.message_id) for _ in range(count)]


def test_publishers_at_full_speed_under_a_disk_alarm(start_broker, start_proxy, connect):
    broker = start_broker()
    proxy = start_proxy(upstream=broker.url)
    direct = Direct(broker.port)
    raced, plain = direct.queue(), direct.queue()
    at_rest = memory(proxy)
    broker.ctl("set_disk_free_limit", 1 << 60)
    wait_until(lambda: "disk resource limit alarm set" in broker.log, "the alarm")
    # Two send the same ids, so that the copies of one wait. The third has no confirms.
    floods = [Flood(connect(proxy), raced), Flood(connect(proxy), raced),
              Flood(connect(proxy, confirm=False), plain)]
    wait_until(lambda: proxy.metric("blocked_connections") >= 2, "the broker to block")
    wait_for_standstill(lambda: [flood.sent for flood in floods])
    assert all(flood.is_alive() for flood in floods)
    assert_flat(proxy, at_rest, 16 * MIB)

    goal = max(flood.sent for flood in floods) + 500
    for flood in floods:
        flood.goal = goal
    broker.ctl("set_disk_free_limit", 1)
    for flood in floods:
        flood.join()
        flood.client.sync()
    assert floods[0].client.outcomes() == floods[1].client.outcomes() == ["ack"] * goal
    direct.wait_for_depth(plain, goal)
    assert take_ids(direct, plain) == list(range(goal))
    arrived = take_ids(direct, raced)
    assert set(arrived) == set(range(goal))
    # A slow machine may need more than a copy's 5 s to work off the backlog.
    assert len(arrived) - goal == proxy.metric("forwarded_total", reason="unsure")


@pytest.mark.parametrize("filtered", [False, True], ids=["publishing", "consuming"])
def test_a_consumer_that_stops_reading(start_proxy, connect, direct, queue, filtered):
    bodies = [number.to_bytes(2, "big") * 32 * KIB for number in range(1000)]
    for number, body in enumerate(bodies):
        direct.client.publish(queue, body, message_id=str(number))
    assert set(direct.client.outcomes()) == {"ack"}
    proxy = start_proxy(consume_queues=queue if filtered else None)
    at_rest = memory(proxy)
    consumer = Consumer(connect(proxy), queue)
    wait_until(lambda: proxy.metric("received_total"), "deliveries")
    wait_for_standstill(lambda: proxy.metric("received_total"))
    assert proxy.metric("received_total") < len(bodies) / 2
    assert_flat(proxy, at_rest, 4 * MIB)

    tags = [consumer.take(body) for body in bodies]
    consumer.ack(tags[-1], multiple=True)
    assert consumer.finish(direct) == []


def close_cleanly(client, _):
    client.close()


def reset(client, _):
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def die_before_the_confirms(client, queue):
    client.send_bytes(*client.prepare(queue, message_id=unique()) * 3)


def die_inside_a_body(client, queue):
    client.send_bytes(b"".join(client.prepare(queue, bytes(200_000), message_id=unique()))[:-9])


def die_in_a_transaction(client, queue):
    client.call(spec.Tx.Select(), channel=2)
    client.publish(queue, channel=2, message_id=unique())


def die_while_consuming(client, queue):
    Consumer(client, queue, prefetch=5)


def cause_a_channel_error(client, _):
    client.publish("", exchange="no-such-exchange", message_id=unique())
    client.expect(spec.Channel.Close)


def send_a_malformed_frame(client, _):
    client.send_bytes(bytes(16))
    client.wait_for_end()


ENDINGS = [close_cleanly, reset, die_before_the_confirms, die_inside_a_body, die_in_a_transaction,
           die_while_consuming, cause_a_channel_error, send_a_malformed_frame]


def visit(proxy, queue, ending):
    """Sends an id twice, is left holding a delivery, and ends."""
    client = RawClient(proxy.port)
    with client.socket:
        client.login().open_channel(confirm=True).open_channel(2)
        message_id = unique()
        for channel in (1, 2, 1):
            client.publish(queue, bytes(KIB), channel, message_id=message_id)
        assert client.outcomes() == ["ack", "ack"]
        if delivery := client.get(queue):
            client.send(spec.Basic.Ack(delivery.method.delivery_tag))
        client.get(queue)
        ending(client, queue)


def churn(proxy, queues, rounds):
    """Returns the memory that is in use afterwards."""
    def visits(queue):
        for _ in range(rounds):
            for ending in ENDINGS:
                visit(proxy, queue, ending)
            with socket.create_connection((HOST, proxy.port)) as half_greeting:
                half_greeting.sendall(b"AMQP")

    with ThreadPoolExecutor(len(queues)) as threads:
        list(threads.map(visits, queues))
    for gauge in ("connections", "pending_ids", "held_bytes"):
        proxy.wait_for_metric(gauge, 0)
    return memory(proxy)


@pytest.mark.timeout(300 + SOAK_ROUNDS)
@pytest.mark.parametrize("features", ["default", "all"])
def test_connection_churn(start_proxy, start_replica, direct, features):
    queues = [direct.queue(arguments={"x-max-length": 20}) for _ in range(4)]
    # Few ids, so that the store's index is at its full size after the warm-up.
    proxy = (start_proxy(max_ids=200) if features == "default"
             else start_replica(max_ids=200, consume_queues="*"))
    at_rest = descriptors(proxy)
    rounds = SOAK_ROUNDS // len(queues)
    # The warm-up must also fill ASan's quarantine.
    readings = [churn(proxy, queues, count) for count in (35, *[rounds // 5] * 5)]
    print(f"KiB after the warm-up and each fifth: {[reading // KIB for reading in readings]}; "
          f"{proxy.metric('connections_total'):.0f} connections")
    wait_until(lambda: descriptors(proxy) <= at_rest, f"{at_rest} descriptors")
    # Two at each end, since the allocator's own slack comes and goes. ASan's is larger.
    assert min(readings[-2:]) - max(readings[:2]) < (MIB if proxy.sanitized else 384 * KIB)
