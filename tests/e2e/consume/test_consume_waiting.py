"""Copies of an id that is still unacked."""

import pytest
from pika import spec

from harness.consumer import fill

SKIPPED = "deliveries_skipped_total"


def test_a_waiting_copy_is_skipped_once_the_first_is_acked(proxy, consume, direct, queue):
    fill(direct, queue, b"a1", b"a2", b"a3", b"b1")
    consumer = consume()
    first = consumer.take(b"a1")
    consumer.ack(consumer.take(b"b1"))
    assert proxy.metric(SKIPPED) == 0
    consumer.ack(first)
    proxy.wait_for_metric(SKIPPED, 2)
    assert consumer.finish(direct) == []
    assert proxy.metric("held_bytes") == 0


@pytest.mark.parametrize("size", [0, 4 << 20])
def test_one_waiting_copy_replaces_a_first_that_is_given_up(proxy, consume, direct, queue, size):
    fill(direct, queue, b"a1")
    copy = bytes(range(256)) * (size // 256)
    for _ in range(2):
        direct.publish(queue, copy, message_id="a", headers={"kept": "yes"})
    consumer = consume()
    first = consumer.take(b"a1")
    consumer.ack(consumer.expect_nothing(direct))
    consumer.settle(spec.Basic.Reject(first, requeue=False))
    second = consumer.next()
    assert (second.body, second.properties.headers) == (copy, {"kept": "yes"})
    consumer.ack(second.method.delivery_tag)
    proxy.wait_for_metric(SKIPPED, 1)
    assert consumer.finish(direct) == []


def test_a_waiting_copy_is_delivered_when_the_holder_dies(proxy, consume, direct, queue):
    fill(direct, queue, b"a1", b"a2")
    holder = consume(prefetch=1)
    holder.take(b"a1")
    other = consume()
    other.ack(other.expect_nothing(direct))
    holder.client.abort()
    other.ack(other.next().method.delivery_tag)
    proxy.wait_for_metric(SKIPPED, 1)
    assert other.finish(direct) == []


def test_thousands_of_copies_wait_on_one_batch_ack(proxy, consume, direct, queue):
    count = 1500
    for number in [*range(count)] * 3:
        direct.client.publish(queue, b"work", message_id=str(number))
    direct.client.outcomes()
    consumer = consume()
    assert [consumer.next().properties.message_id for _ in range(count)] == [
        str(number) for number in range(count)]
    consumer.ack(count, multiple=True)
    proxy.wait_for_metric(SKIPPED, 2 * count)
    assert consumer.finish(direct) == []


def test_acking_in_batches_under_a_prefetch_limit_does_not_deadlock(proxy, consume, direct, queue):
    fill(direct, queue, b"a1", b"a2", b"a3", b"b1")
    consumer = consume(prefetch=3)
    tags = [consumer.take(body) for body in (b"a1", b"a2", b"a3")]
    consumer.ack(tags[-1], multiple=True)
    consumer.ack(consumer.take(b"b1"))
    assert consumer.finish(direct) == []
    assert proxy.metric("deliveries_forwarded_total", reason="unsure") == 2


@pytest.mark.parametrize("settle", [
    lambda tag: spec.Basic.Ack(tag, multiple=True),
    lambda tag: spec.Basic.Ack(0, multiple=True),
    lambda tag: spec.Basic.Nack(tag, multiple=True, requeue=False),
    lambda tag: spec.Basic.Nack(0, multiple=True, requeue=False),
], ids=["ack", "ack-all", "nack", "nack-all"])
def test_multiple_never_settles_a_copy_that_waits(consume, direct, queue, settle):
    fill(direct, queue, b"a1", b"b1", b"a2", b"c1")
    holder = consume(prefetch=1)
    holder.take(b"a1")
    other = consume()
    other.take(b"b1")
    other.settle(settle(other.take(b"c1")))
    other.client.close()
    assert direct.bodies(queue, at_least=1) == [b"a2"]


def test_multiple_covers_a_copy_that_was_handed_over_late(consume, direct, queue):
    fill(direct, queue, b"a1", b"a2", b"b1", b"c1")
    consumer = consume()
    first, middle, _ = (consumer.take(body) for body in (b"a1", b"b1", b"c1"))
    consumer.settle(spec.Basic.Reject(first, requeue=False))
    late = consumer.take(b"a2")
    consumer.ack(middle, multiple=True)  # the broker numbered a2 below b1
    consumer.settle(spec.Basic.Nack(late, requeue=True))
    consumer.ack(consumer.take(b"a2"), multiple=True)
    fill(direct, queue, b"a3", b"b2", b"c2")
    assert consumer.finish(direct) == []


def test_recover_requeues_a_waiting_copy_too(proxy, consume, direct, queue):
    fill(direct, queue, b"a1", b"a2", b"b1")
    consumer = consume()
    consumer.take(b"a1")
    consumer.ack(consumer.take(b"b1"))
    consumer.client.call(spec.Basic.Recover(requeue=True))
    consumer.ack(consumer.take(b"a1"))
    proxy.wait_for_metric(SKIPPED, 1)
    assert consumer.finish(direct) == []


def test_a_cancelled_consumers_waiting_copy_is_requeued(consume, direct, queue):
    fill(direct, queue, b"a1", b"a2", b"b1")
    consumer = consume()
    first = consumer.take(b"a1")
    consumer.ack(consumer.take(b"b1"))
    consumer.client.call(spec.Basic.Cancel(consumer.tag))
    assert direct.bodies(queue, at_least=1) == [b"a2"]
    consumer.ack(first)
    assert len(consumer.client.received(spec.Basic.Deliver)) == 2


def test_a_cancelled_no_ack_consumer_gets_its_waiting_copy_first(consume, direct, queue):
    """The broker has forgotten that copy, so it can't be requeued."""
    fill(direct, queue, b"a1", b"a2")
    consume(prefetch=1).take(b"a1")
    consumer = consume(no_ack=True)
    consumer.expect_nothing(direct)
    consumer.client.call(spec.Basic.Cancel(consumer.tag))
    copy, cancel_ok = consumer.client.history[-2:]
    assert copy.body == b"a2" and isinstance(cancel_ok.method, spec.Basic.CancelOk)


def test_nothing_is_delivered_after_the_broker_cancels(consume, direct, queue):
    fill(direct, queue, b"a1", b"a2", b"b1")
    consumer = consume()
    first = consumer.take(b"a1")
    consumer.take(b"b1")
    direct.client.call(spec.Queue.Delete(queue=queue))
    consumer.client.expect(spec.Basic.Cancel)
    consumer.settle(spec.Basic.Reject(first, requeue=False))
    assert consumer.client.listen(0.2) == []
    assert len(consumer.client.received(spec.Basic.Deliver)) == 2


@pytest.mark.parametrize("wrong_tag", [2, 3], ids=["acked-twice", "never-delivered"])
def test_an_unknown_tag_closes_the_channel_and_settles_nothing(consume, direct, queue, wrong_tag):
    fill(direct, queue, b"a1", b"a2", b"a3", b"b1")
    consumer = consume()
    consumer.take(b"a1")
    consumer.ack(consumer.take(b"b1"))
    consumer.client.send(spec.Basic.Ack(wrong_tag))
    assert consumer.client.expect(spec.Channel.Close).method.reply_code == 406
    consumer.client.send(spec.Channel.CloseOk())
    assert sorted(direct.bodies(queue, at_least=3)) == [b"a1", b"a2", b"a3"]


def test_get_loses_no_copy_of_an_id_that_is_unacked(proxy, connect, direct, queue):
    fill(direct, queue, b"a1", b"a2")
    client = connect(proxy)
    first = client.get(queue)
    second = client.get(queue)
    client.send(spec.Basic.Reject(first.method.delivery_tag, requeue=False))
    assert (second or client.get(queue)).body == b"a2"
