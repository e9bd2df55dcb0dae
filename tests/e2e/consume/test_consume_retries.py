"""A message that the application publishes again must come back."""

import time

import pytest
from pika import spec

from harness.consumer import MARKER, Consumer, fill

RETRY_HEADER = {"x-dedup-retry": "true"}


@pytest.mark.parametrize("ack_first", [False, True], ids=["publish-then-ack", "ack-then-publish"])
def test_a_republished_retry_comes_back(proxy, connect, direct, queue, ack_first):
    fill(direct, queue, b"a1")
    consumer = Consumer(connect(proxy), queue, prefetch=1)
    publisher = connect(proxy)
    for _ in range(3):
        tag = consumer.take(b"a1")
        if ack_first:
            consumer.ack(tag)
        assert publisher.publish_confirmed(queue, b"a1", message_id="a") == "ack"
        if not ack_first:
            consumer.ack(tag)
    consumer.take(b"a1")


@pytest.mark.parametrize("ack_first", [False, True], ids=["publish-then-ack", "ack-then-publish"])
def test_a_retry_of_the_applications_own_publish_comes_back(
        proxy, connect, queue, ack_first):
    client = connect(proxy)
    consumer = Consumer(client, queue)
    client.publish(queue, b"a1", message_id="a")
    for attempt in range(3):
        tag = consumer.take(b"a1")
        if ack_first:
            consumer.ack(tag)
        client.publish_confirmed(queue, b"a1", message_id="a", headers={"attempt": attempt})
        if not ack_first:
            consumer.ack(tag)
    consumer.take(b"a1")


def test_a_retry_in_a_transaction_comes_back(consume, direct, queue):
    fill(direct, queue, b"a1")
    consumer = consume()
    consumer.client.call(spec.Tx.Select())
    consumer.ack(consumer.take(b"a1"))
    consumer.client.publish(queue, b"a2", message_id="a")
    consumer.client.call(spec.Tx.Commit())
    consumer.take(b"a2")


def test_a_retry_through_a_delay_queue_comes_back(consume, direct, queue):
    delay = direct.queue(arguments={"x-message-ttl": 100, "x-dead-letter-exchange": "",
                                    "x-dead-letter-routing-key": queue})
    fill(direct, queue, b"a1")
    consumer = consume()
    tag = consumer.take(b"a1")
    consumer.client.publish(delay, b"a2", message_id="a")
    consumer.ack(tag)
    consumer.take(b"a2")


def test_a_retry_comes_back_though_its_ack_came_long_after_it(start_proxy, connect, direct, queue):
    """The ack's record is younger than the retry, and outlives a window counted from the retry."""
    fill(direct, queue, b"a1")
    consumer = Consumer(connect(start_proxy(window="2s")), queue)
    tag = consumer.take(b"a1")
    consumer.client.call(spec.Basic.Cancel(consumer.tag))
    consumer.client.publish_confirmed(queue, b"a2", message_id="a")
    time.sleep(1.5)
    consumer.ack(tag)
    time.sleep(0.8)
    consumer = Consumer(consumer.client, queue)
    direct.publish(queue, MARKER)
    consumer.take(b"a2")


def test_a_retry_comes_back_after_a_handler_slower_than_the_window(
        start_proxy, connect, direct, queue):
    fill(direct, queue, b"a1")
    consumer = Consumer(connect(start_proxy(window="1s")), queue)
    tag = consumer.take(b"a1")
    time.sleep(1.2)
    consumer.ack(tag)
    consumer.client.publish_confirmed(queue, b"a2", message_id="a")
    direct.publish(queue, MARKER)
    consumer.take(b"a2")


def test_a_retry_of_an_own_publish_that_lay_in_the_queue_comes_back(
        start_proxy, connect, direct, queue):
    """The publish's window ends between the ack and the retry."""
    client = connect(start_proxy(window="2s"))
    client.publish_confirmed(queue, b"a1", message_id="a")
    time.sleep(1.5)
    consumer = Consumer(client, queue)
    consumer.ack(consumer.take(b"a1"))
    time.sleep(0.7)
    client.publish_confirmed(queue, b"a2", message_id="a", headers={"attempt": 2})
    direct.publish(queue, MARKER)
    consumer.take(b"a2")


def test_a_retry_comes_back_after_the_broker_stalled_for_longer_than_the_window(
        broker, start_link, start_proxy, connect, direct, queue):
    """The ack counts only at the confirm of the publish before it, long after the retry."""
    link, results = start_link(broker.port), direct.queue()
    client = connect(start_proxy(upstream=link.url, window="1s"))
    fill(direct, queue, b"a1")
    consumer = Consumer(client, queue)
    tag = consumer.take(b"a1")
    client.call(spec.Basic.Cancel(consumer.tag))
    link.last.up.hold()
    client.publish(results, b"result")
    client.send(spec.Basic.Ack(tag))
    client.publish(queue, b"a2", message_id="a")
    link.last.up.wait_for_bytes(b"a2")
    time.sleep(1.2)
    link.last.up.release()
    client.outcomes()
    direct.publish(queue, MARKER)
    Consumer(client, queue).take(b"a2")


def test_a_retry_made_under_a_shorter_window_than_its_ack_comes_back(
        start_proxy, connect, direct, queue):
    proxy = start_proxy(window="1h")
    fill(direct, queue, b"a1")
    consumer = Consumer(connect(proxy), queue)
    consumer.ack(consumer.take(b"a1"))
    consumer.client.close()
    proxy.kill()
    connect(proxy.start(window="2s")).publish_confirmed(queue, b"a2", message_id="a")
    proxy.kill()
    client = connect(proxy.start(window="1h"))
    time.sleep(2)
    direct.publish(queue, MARKER)
    Consumer(client, queue).take(b"a2")


def test_a_retry_gains_a_header_only_with_a_shared_store(proxy, consume, direct, queue):
    properties = {"message_id": "a", "content_type": "text/plain", "delivery_mode": 2,
                  "headers": {"kept": "yes"}}
    direct.publish(queue, b"a1", **properties)
    consumer = consume()
    first = consumer.next()
    consumer.ack(first.method.delivery_tag)
    consumer.client.publish(queue, b"a2", **properties)
    added = RETRY_HEADER if "shared_store" in proxy.options else {}
    retry = consumer.next()
    assert retry.body == b"a2"
    assert vars(retry.properties) == vars(first.properties) | {"headers": {"kept": "yes"} | added}
