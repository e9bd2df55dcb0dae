"""100 KB of headers and a 16 MiB body, on each path that such a message can take."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from pika import spec

from harness.consumer import Consumer

BODY_SIZE = 16 << 20  # the most that RabbitMQ 4 takes by default


class Large:
    """All of them have one id, and differ in every other way."""

    def __init__(self, seed):
        chance = random.Random(seed)
        self.body = chance.randbytes(BODY_SIZE)
        self.headers = {f"header-{n:03}": chance.randbytes(45).hex() for n in range(1000)}

    def publish(self, client, queue):
        client.publish(queue, self.body, message_id="large", headers=self.headers)

    def is_in(self, event):
        return event.body == self.body and event.properties.headers == self.headers


@pytest.fixture(scope="module")
def first():
    return Large(1)


@pytest.fixture(scope="module")
def copy():
    return Large(2)


def assert_only(wanted, client, queue):
    intact = wanted.is_in(client.get(queue, no_ack=True))
    assert intact and client.get(queue) is None


def test_it_arrives_intact_and_its_duplicate_is_dropped(proxy, connect, queue, first, copy):
    client = connect(proxy)
    for message in (first, copy):
        message.publish(client, queue)
        assert set(client.outcomes()) == {"ack"}
    assert_only(first, client, queue)
    assert proxy.metric("dropped_bytes_total") >= BODY_SIZE


@pytest.mark.parametrize("fate", ["accepted", "lost"])
def test_it_may_be_a_waiting_copy(
        broker, start_link, start_proxy, connect, direct, queue, first, copy, fate):
    link = start_link(broker.port, record=False)
    proxy = start_proxy(upstream=link.url)
    sender, retrier = connect(proxy), connect(proxy)
    pipe = link.pipes[0]
    (pipe.down if fate == "accepted" else pipe.up).hold()
    first.publish(sender, queue)
    direct.wait_for_depth(queue, 1 if fate == "accepted" else 0)

    # The proxy stops reading part way through the copy.
    with ThreadPoolExecutor(1) as thread:
        sending = thread.submit(copy.publish, retrier, queue)
        proxy.wait_for_metric("waits_total", 1)
        assert retrier.listen(0.3) == [] and proxy.metric("held_bytes") < BODY_SIZE / 4
        if fate == "accepted":
            pipe.down.release()
        else:
            pipe.cut()
        sending.result()
    assert retrier.outcomes() == ["ack"]
    assert_only(first if fate == "accepted" else copy, retrier, queue)


@pytest.mark.parametrize("fate", ["acked", "rejected"])
def test_it_may_be_a_waiting_delivery(start_proxy, connect, direct, queue, first, copy, fate):
    proxy = start_proxy(consume_queues=queue)
    for message in (first, copy):
        message.publish(direct.client, queue)
    assert direct.client.outcomes() == ["ack", "ack"]
    holder = connect(proxy)
    held = holder.get(queue)
    intact = first.is_in(held)
    assert intact
    consumer = Consumer(connect(proxy), queue)
    proxy.wait_for_metric("waits_total", 1)

    if fate == "acked":
        holder.send(spec.Basic.Ack(held.method.delivery_tag))
        proxy.wait_for_metric("deliveries_skipped_total", 1)
    else:
        holder.send(spec.Basic.Reject(held.method.delivery_tag, requeue=False))
        delivery = consumer.next()
        intact = copy.is_in(delivery)
        assert intact
        consumer.ack(delivery.method.delivery_tag)
    assert consumer.finish(direct) == []
