"""When an id counts as consumed, and which deliveries are then skipped."""

import time

import pytest
from pika import spec

from harness.consumer import Consumer, fill
from harness.direct import Direct
from harness.system import unique

SKIPPED = "deliveries_skipped_total"


@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_an_acked_id_is_not_handed_over_again(proxy, connect, direct, kind):
    queue = direct.queue(kind)
    fill(direct, queue, b"a1", b"a2", b"b1", b"a3", b"b2", b"c1")
    consumer = Consumer(connect(proxy), queue, prefetch=1)
    for tag, body in enumerate([b"a1", b"b1", b"c1"], 1):
        assert consumer.take(body) == tag
        consumer.ack(tag)
    assert consumer.finish(direct) == []
    assert proxy.metric(SKIPPED, vhost="/", queue=queue) == 3
    assert proxy.metric("deliveries_forwarded_total", queue=queue, reason="first") == 3
    assert proxy.metric("deliveries_forwarded_total", queue=queue, reason="no_id") == 1
    assert proxy.metric("dropped_total") == 0


def test_an_id_counts_only_for_its_queue_and_vhost(proxy, broker, connect, cleanup, direct, queue):
    elsewhere = Direct(broker.port, vhost="other")
    cleanup.callback(elsewhere.close)
    places = [(direct, "/", queue), (direct, "/", direct.queue()),
              (elsewhere, "other", elsewhere.queue(name=queue))]
    for publisher, vhost, name in places:
        fill(publisher, name, b"a1")
        consumer = Consumer(connect(proxy, vhost=vhost), name)
        consumer.ack(consumer.take(b"a1"))


def test_a_queue_outside_the_glob_shares_a_channel_unfiltered(consume, direct, queue):
    plain_queue = direct.queue(name=unique("plain"))
    fill(direct, plain_queue, b"a1")
    filtered = consume(prefetch=1)
    plain = Consumer(filtered.client, plain_queue)
    held = plain.take(b"a1")
    fill(direct, queue, b"a2", b"a3", b"b1")
    filtered.ack(filtered.take(b"a2"))
    filtered.ack(filtered.take(b"b1"))
    plain.ack(held)
    fill(direct, plain_queue, b"a4")
    plain.ack(plain.take(b"a4"))
    assert plain.finish(direct) == []
    assert direct.bodies(queue) == []


def test_a_delivery_from_before_the_filtered_consumer_can_be_acked(proxy, connect, direct, queue):
    plain_queue = direct.queue(name=unique("plain"))
    fill(direct, plain_queue, b"x1", b"y1")
    plain = Consumer(connect(proxy), plain_queue)
    early = [plain.take(b"x1"), plain.take(b"y1")]
    fill(direct, queue, b"a1", b"a2", b"b1")
    filtered = Consumer(plain.client, queue)
    filtered.take(b"a1")
    last = filtered.take(b"b1")
    plain.ack(early[1])
    filtered.ack(last, multiple=True)
    proxy.wait_for_metric(SKIPPED, 1)
    assert filtered.finish(direct) == []
    assert direct.bodies(plain_queue) == []


def test_messages_with_no_id_all_arrive(consume, direct, queue):
    consumer = consume()
    for message_id in [None, None, "", ""]:
        direct.publish(queue, b"same", message_id=message_id)
        consumer.ack(consumer.take(b"same"))


def test_an_id_passes_again_after_the_window(start_proxy, connect, direct, queue):
    consumer = Consumer(connect(start_proxy(window="500ms")), queue)
    fill(direct, queue, b"a1")
    consumer.ack(consumer.take(b"a1"))
    time.sleep(0.7)
    fill(direct, queue, b"a2")
    consumer.take(b"a2")


def test_the_id_source_applies(start_proxy, connect, direct, queue):
    for body, key in [(b"first", "k"), (b"copy", "k"), (b"other", "l")]:
        direct.publish(queue, body, message_id="same", headers={"key": key})
    consumer = Consumer(connect(start_proxy(id="header:key")), queue, prefetch=1)
    consumer.ack(consumer.take(b"first"))
    consumer.take(b"other")


def test_a_delivery_with_the_bypass_header_is_never_skipped(consume, direct, queue):
    fill(direct, queue, b"a1")
    consumer = consume()
    consumer.ack(consumer.take(b"a1"))
    direct.publish(queue, b"a2", message_id="a", headers={"x-dedup-bypass": True})
    consumer.take(b"a2")


def test_an_ack_survives_a_kill_of_the_proxy(proxy, consume, direct, queue):
    fill(direct, queue, b"a1")
    consumer = consume()
    consumer.ack(consumer.take(b"a1"))
    proxy.kill()
    proxy.start()
    fill(direct, queue, b"a2")
    assert consume().finish(direct) == []


def test_an_ack_that_the_broker_never_got_still_counts(
        broker, start_link, start_proxy, connect, direct, queue):
    link = start_link(broker.port)
    proxy = start_proxy(upstream=link.url)
    fill(direct, queue, b"a1")
    client = connect(proxy)
    tag = Consumer(client, queue).take(b"a1")
    link.last.up.hold()
    client.send(spec.Basic.Ack(tag))
    link.last.up.wait_for(spec.Basic.Ack)
    link.cut()
    direct.wait_for_depth(queue, 1)
    assert Consumer(connect(proxy), queue).finish(direct) == []


def test_an_ack_does_not_count_if_the_publish_before_it_was_lost(
        broker, start_link, start_proxy, connect, direct, queue):
    """Only the redelivery makes the application publish its result again."""
    link, results = start_link(broker.port), direct.queue()
    proxy = start_proxy(upstream=link.url)
    fill(direct, queue, b"a1")
    client = connect(proxy)
    tag = Consumer(client, queue).take(b"a1")
    link.last.up.hold()
    client.publish(results, b"result")
    client.send(spec.Basic.Ack(tag))
    link.last.up.wait_for(spec.Basic.Ack)
    link.cut()
    Consumer(connect(proxy), queue).take(b"a1")


def test_an_ack_just_before_the_application_dies_counts(consume, direct, queue):
    fill(direct, queue, b"a1")
    consumer = consume()
    tag = consumer.take(b"a1")
    consumer.client.call(spec.Basic.Cancel(consumer.tag))
    consumer.client.send(spec.Basic.Ack(tag))
    consumer.client.abort()
    fill(direct, queue, b"a2")
    assert consume(prefetch=1).finish(direct) == []


def test_a_no_ack_consumer_counts_on_delivery(consume, direct, queue):
    fill(direct, queue, b"a1", b"a2", b"b1", b"a3")
    consumer = consume(no_ack=True)
    assert [consumer.take(b"a1"), consumer.take(b"b1")] == [1, 2]
    consumer.expect_nothing(direct)
    consumer.client.close()
    fill(direct, queue, b"b2")
    assert consume().finish(direct) == []


@pytest.mark.parametrize("no_ack", [False, True])
def test_get_passes_over_copies(proxy, connect, direct, queue, no_ack):
    fill(direct, queue, b"a1", b"a2", b"a3", b"b1", b"b2", b"a4")
    client = connect(proxy)
    for tag, body in enumerate([b"a1", b"b1"], 1):
        message = client.get(queue, no_ack=no_ack)
        assert (message.body, message.method.delivery_tag) == (body, tag)
        if not no_ack:
            client.send(spec.Basic.Ack(tag))
    assert client.get(queue, no_ack=no_ack) is None
    client.close()
    assert direct.bodies(queue) == []
    assert proxy.metric(SKIPPED) == 4


def test_an_empty_name_means_the_queue_last_declared(proxy, connect, direct, queue):
    fill(direct, queue, b"a1", b"a2", b"b1")
    client = connect(proxy)
    client.call(spec.Queue.Declare(queue=queue, passive=True))
    consumer = Consumer(client, "", prefetch=1)
    consumer.ack(consumer.take(b"a1"))
    consumer.take(b"b1")


def test_a_consumer_that_asks_for_no_reply_is_filtered(proxy, connect, direct, queue):
    fill(direct, queue, b"a1", b"a2", b"b1")
    client = connect(proxy)
    client.send(spec.Basic.Consume(queue=queue, consumer_tag="mine", no_ack=True, nowait=True))
    assert [client.expect(spec.Basic.Deliver).body for _ in range(2)] == [b"a1", b"b1"]


@pytest.mark.parametrize("give_up", [
    lambda tag: spec.Basic.Nack(tag, requeue=True),
    lambda tag: spec.Basic.Nack(tag, multiple=True, requeue=True),
    lambda tag: spec.Basic.Nack(0, multiple=True, requeue=True),
    lambda tag: spec.Basic.Reject(tag, requeue=True),
    lambda tag: spec.Basic.Recover(requeue=True),
    lambda tag: spec.Basic.RecoverAsync(requeue=True),
], ids=["nack", "nack-multiple", "nack-all", "reject", "recover", "recover-async"])
def test_a_requeued_message_comes_back_at_once(proxy, consume, direct, queue, give_up):
    fill(direct, queue, b"a1")
    consumer = consume()
    for _ in range(2):
        consumer.settle(give_up(consumer.take(b"a1")))
    consumer.ack(consumer.take(b"a1"))
    assert consumer.finish(direct) == []
    assert proxy.metric("deliveries_forwarded_total", reason="first") == 3


@pytest.mark.parametrize("end", ["abort", "close", "close_channel"])
def test_a_message_whose_holder_is_gone_comes_back(proxy, consume, direct, queue, end):
    fill(direct, queue, b"a1")
    holder = consume()
    holder.take(b"a1")
    getattr(holder.client, end)()
    consume().take(b"a1")
    assert proxy.metric("deliveries_forwarded_total", reason="first") == 2


def test_a_dead_lettered_message_comes_back(proxy, connect, direct):
    name = unique("queue")
    delay = direct.queue(arguments={"x-message-ttl": 10, "x-dead-letter-exchange": "",
                                    "x-dead-letter-routing-key": name})
    direct.queue(name=name,
                 arguments={"x-dead-letter-exchange": "", "x-dead-letter-routing-key": delay})
    fill(direct, name, b"a1")
    consumer = Consumer(connect(proxy), name)
    for _ in range(3):
        consumer.settle(spec.Basic.Reject(consumer.take(b"a1"), requeue=False))


def test_an_ack_in_a_transaction_counts_only_once_committed(proxy, consume, direct, queue):
    consumer = consume(prefetch=1)
    client = consumer.client
    client.call(spec.Tx.Select())
    fill(direct, queue, b"a1", b"a2", b"a3", b"b1")
    tag = consumer.take(b"a1")
    consumer.ack(tag)
    client.call(spec.Tx.Rollback())
    consumer.settle(spec.Basic.Reject(tag, requeue=False))
    client.call(spec.Tx.Commit())

    consumer.ack(consumer.take(b"a2"))
    client.call(spec.Tx.Commit())
    consumer.take(b"b1")
    client.call(spec.Tx.Rollback())  # which must not undo the proxy's own ack
    client.close()
    assert direct.bodies(queue, at_least=1) == [b"b1"]


def test_an_uncommitted_ack_is_lost_with_its_connection(consume, direct, queue):
    fill(direct, queue, b"a1")
    consumer = consume()
    consumer.client.call(spec.Tx.Select())
    consumer.ack(consumer.take(b"a1"))
    consumer.client.abort()
    consume().take(b"a1")


def test_a_reopened_channel_starts_afresh(consume, direct, queue):
    fill(direct, queue, b"a1", b"a2", b"b1")
    consumer = consume(prefetch=1)
    consumer.ack(consumer.take(b"a1"))
    consumer.take(b"b1")
    consumer.client.close_channel()
    reopened = Consumer(consumer.client.open_channel(), queue)
    assert reopened.take(b"b1") == 1
    reopened.ack(1)
    assert reopened.finish(direct) == []


def test_a_stream_can_be_read_again(proxy, connect, direct):
    stream = direct.queue("stream")
    fill(direct, stream, b"a1", b"a2")
    for _ in range(2):
        consumer = Consumer(connect(proxy), stream, prefetch=10,
                            arguments={"x-stream-offset": "first"})
        consumer.ack(consumer.take(b"a1"))
        consumer.ack(consumer.take(b"a2"))
    assert proxy.metric(SKIPPED) == 0


def test_observe_mode_counts_and_hands_over_everything(start_proxy, connect, direct, queue):
    proxy = start_proxy(mode="observe")
    fill(direct, queue, b"a1", b"a2", b"b1")
    consumer = Consumer(connect(proxy), queue)
    tags = [consumer.take(body) for body in (b"a1", b"a2", b"b1")]
    consumer.ack(tags[-1], multiple=True)
    fill(direct, queue, b"a3")
    consumer.ack(consumer.take(b"a3"))
    assert proxy.metric("deliveries_would_skip_total", vhost="/", queue=queue) >= 1
    assert proxy.metric(SKIPPED) == 0
