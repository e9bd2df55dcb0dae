"""Messages the application received, which it may republish on purpose."""

import time

import pytest
from pika import spec

HEADERS = {"kind": "order"}


@pytest.fixture(params=["basic.get", "basic.deliver"])
def receive(request):
    """Takes one message, and returns its delivery tag."""
    def take(client, queue, no_ack=False):
        if request.param == "basic.get":
            return client.get(queue, no_ack).method.delivery_tag
        consumer = client.call(spec.Basic.Consume(queue=queue, no_ack=no_ack)).method.consumer_tag
        tag = client.expect(spec.Basic.Deliver).method.delivery_tag
        client.call(spec.Basic.Cancel(consumer))
        return tag
    return take


def publish(client, queue, *bodies, headers=HEADERS):
    for body in bodies:
        assert client.publish_confirmed(queue, body, message_id="a", headers=headers) == "ack"


def test_the_holder_of_a_message_may_republish_it_again_and_again(
        receive, proxy, connect, direct, queue):
    client = connect(proxy)
    publish(client, queue, b"first")
    for attempt in range(3):
        tag = receive(client, queue)
        publish(client, queue, b"retry %d" % attempt)
        client.send(spec.Basic.Ack(tag))
    assert direct.bodies(queue) == [b"retry 2"]
    assert proxy.metric("forwarded_total", reason="republish") == 3


def test_it_may_do_so_on_another_channel(proxy, connect, direct, queue):
    client = connect(proxy).open_channel(2)
    publish(client, queue, b"first")
    client.get(queue, channel=2)
    publish(client, queue, b"retry")
    assert direct.bodies(queue) == [b"retry"]


@pytest.mark.parametrize("no_ack", [False, True])
def test_any_connection_may_republish_it_with_other_headers(
        no_ack, receive, proxy, connect, direct, queue):
    producer, consumer = connect(proxy), connect(proxy)
    publish(producer, queue, b"first")
    tag = receive(consumer, queue, no_ack)
    if not no_ack:
        consumer.send(spec.Basic.Ack(tag))
        consumer.sync()
    publish(producer, queue, b"retry", b"not recorded", headers={**HEADERS, "attempt": 1})
    publish(producer, queue, b"no headers", headers=None)
    assert direct.bodies(queue) == [b"retry", b"not recorded", b"no headers"]


@pytest.mark.parametrize("headers", [HEADERS, None])
def test_a_producer_that_shares_the_proxy_with_the_consumer_is_still_deduplicated(
        headers, receive, proxy, connect, direct, queue):
    producer, consumer = connect(proxy), connect(proxy)
    publish(producer, queue, b"first", headers=headers)
    tag = receive(consumer, queue)
    publish(producer, queue, b"while it is unacked", headers=headers)
    consumer.send(spec.Basic.Ack(tag))
    publish(consumer, queue, b"after the ack", headers=headers)
    assert direct.bodies(queue) == []
    assert proxy.metric("dropped_total") == 2


@pytest.mark.parametrize("settle", [spec.Basic.Ack(2, multiple=True),
                                    spec.Basic.Ack(0, multiple=True),
                                    spec.Basic.Nack(1, requeue=False),
                                    spec.Basic.Reject(1, requeue=False)],
                         ids=["multiple ack", "ack of all", "nack", "reject"])
def test_settling_a_message_ends_the_hold(settle, proxy, connect, direct, queue):
    client = connect(proxy)
    publish(client, queue, b"first")
    direct.publish(queue, b"another")
    assert [client.get(queue).body for _ in range(2)] == [b"first", b"another"]
    client.send(settle)
    publish(client, queue, b"duplicate")
    assert direct.bodies(queue) == []


def test_settling_another_message_does_not(proxy, connect, direct, queue):
    client = connect(proxy)
    direct.publish(queue, b"before", message_id="b")
    publish(client, queue, b"first")
    direct.publish(queue, b"after", message_id="c")
    assert [client.get(queue).body for _ in range(3)] == [b"before", b"first", b"after"]
    client.send(spec.Basic.Ack(3))
    client.send(spec.Basic.Ack(1, multiple=True))
    publish(client, queue, b"retry")
    assert direct.bodies(queue) == [b"retry"]


def test_a_message_from_elsewhere_may_be_split_under_its_id(receive, proxy, connect, direct, queue):
    outgoing = direct.queue()
    publish(direct.client, queue, b"whole")
    consumer = connect(proxy)
    receive(consumer, queue, no_ack=True)
    consumer.close()
    publish(connect(proxy, user="alice"), outgoing, b"part 1", b"part 2", b"part 3")
    assert direct.bodies(outgoing) == [b"part 1", b"part 2", b"part 3"]
    assert proxy.metric("forwarded_total", reason="republish") == 3
    assert proxy.metric("received_total") == 1


def test_its_own_message_may_be_split_onto_another_route(proxy, connect, direct, queue):
    outgoing = direct.queue()
    client = connect(proxy)
    publish(client, queue, b"whole")
    client.get(queue, no_ack=True)
    publish(client, outgoing, b"part 1", b"part 2")
    assert direct.bodies(outgoing) == [b"part 1", b"part 2"]


def test_a_delivery_may_overtake_the_confirm_of_its_publish(
        linked_proxy, uplink, connect, direct, queue):
    consumer, producer = connect(linked_proxy), connect(linked_proxy)
    consumer.call(spec.Basic.Consume(queue=queue))
    uplink.last.down.hold()
    producer.publish(queue, b"first", message_id="a", headers=HEADERS)
    consumer.expect(spec.Basic.Deliver)
    consumer.publish(queue, b"retry", message_id="a", headers=HEADERS)
    consumer.listen(0.2)
    uplink.last.down.release()
    assert consumer.expect(spec.Basic.Deliver).body == b"retry"
    publish(producer, queue, b"duplicate")
    assert linked_proxy.metric("dropped_total") == 1


def test_a_retry_in_a_transaction_with_its_ack_is_forwarded(proxy, connect, direct, queue):
    """Until the commit, the ack has not happened and the message is still held."""
    publish(connect(proxy), queue, b"first")
    client = connect(proxy, confirm=False)
    client.call(spec.Tx.Select())
    client.send(spec.Basic.Ack(client.get(queue).method.delivery_tag))
    client.publish(queue, b"retry", message_id="a", headers=HEADERS)
    client.call(spec.Tx.Commit())
    assert direct.bodies(queue) == [b"retry"]


def test_an_id_is_received_only_in_its_vhost(proxy, connect, direct, direct_other, queue):
    publish(direct.client, queue, b"whole")
    connect(proxy).get(queue)
    direct_other.queue(name=queue)
    publish(connect(proxy, vhost="other"), queue, b"first", b"duplicate")
    assert direct_other.bodies(queue) == [b"first"]


def test_an_id_stays_received_past_the_window_only_while_it_is_unacked(
        start_proxy, connect, direct, queue):
    proxy = start_proxy(window="3s")
    consumer, producer = connect(proxy), connect(proxy)
    publish(direct.client, queue, b"whole")
    tag = consumer.get(queue).method.delivery_tag
    time.sleep(3.1)
    publish(producer, queue, b"part 1", b"part 2")
    consumer.send(spec.Basic.Ack(tag))
    consumer.sync()
    publish(producer, queue, b"first", b"duplicate")
    assert direct.bodies(queue) == [b"part 1", b"part 2", b"first"]


def test_the_mark_of_its_own_message_ends_with_the_record(start_proxy, connect, direct, queue):
    client = connect(start_proxy(window="4s"))
    publish(client, queue, b"first")
    time.sleep(1.5)
    client.get(queue, no_ack=True)
    time.sleep(2.6)
    publish(client, queue, b"in a new window", b"duplicate")
    assert direct.bodies(queue) == [b"in a new window"]


def test_received_marks_survive_kill_9(proxy, connect, direct, queue):
    publish(direct.client, queue, b"whole")
    connect(proxy).get(queue, no_ack=True)
    proxy.kill()
    publish(connect(proxy.start()), queue, b"part 1", b"part 2")
    assert direct.bodies(queue) == [b"part 1", b"part 2"]


def test_republish_drop_turns_all_of_this_off(start_proxy, connect, direct, queue):
    client = connect(start_proxy(republish="drop"))
    publish(client, queue, b"first")
    client.get(queue)
    publish(client, queue, b"retry", headers={"attempt": 1})
    assert direct.bodies(queue) == []
    outgoing = direct.queue()
    publish(client, outgoing, b"part 1", b"part 2")
    assert direct.bodies(outgoing) == [b"part 1"]


def test_a_mark_made_under_a_shorter_window_outlasts_the_record_before_it(
        start_proxy, connect, direct, queue):
    proxy = start_proxy(window="1h")
    publish(connect(proxy), queue, b"first")
    proxy.kill()
    connect(proxy.start(window="2s")).get(queue, no_ack=True)
    proxy.kill()
    client = connect(proxy.start(window="1h"))
    time.sleep(2)
    publish(client, queue, b"retry", headers={"attempt": 1})
    assert direct.bodies(queue) == [b"retry"]
