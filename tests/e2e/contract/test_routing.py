"""Routes on which a return is false, or does not come."""

from pika import spec

from harness.system import unique

REPLY_TO = "amq.rabbitmq.reply-to"


def test_direct_reply_to(linked_proxy, uplink, connect, queue):
    caller, server = connect(linked_proxy), connect(linked_proxy)
    caller.call(spec.Basic.Consume(queue=REPLY_TO, no_ack=True))
    for _ in range(2):
        assert caller.publish_confirmed(queue, b"ask", message_id="q", reply_to=REPLY_TO) == "ack"
    address = server.get(queue, no_ack=True).properties.reply_to
    assert server.get(queue) is None

    for body, message_id in [(b"answer", "r"), (b"again", "r"), (b"more", "s")]:
        assert server.publish_confirmed(address, body, message_id=message_id) == "ack"
    assert [caller.expect(spec.Basic.Deliver).body for _ in range(2)] == [b"answer", b"more"]
    assert [sent.mandatory for sent in uplink.last.up.methods(spec.Basic.Publish)] == [False] * 2


def test_a_delayed_message_is_not_made_mandatory(linked_proxy, uplink, connect, direct):
    """The delayed-message exchange routes nowhere at first, as this unbound one does."""
    exchange = direct.exchange()
    client = connect(linked_proxy)
    for _ in range(2):
        client.publish_confirmed("", exchange=exchange, message_id="a", headers={"x-delay": 5000})
    assert [sent.mandatory for sent in uplink.last.up.methods(spec.Basic.Publish)] == [False]
    assert linked_proxy.metric("dropped_total", exchange=exchange) == 1


def test_a_message_that_an_alternate_exchange_takes_is_seen(proxy, connect, direct, queue):
    alternate = direct.exchange("fanout")
    exchange = direct.exchange(arguments={"alternate-exchange": alternate})
    client = connect(proxy)
    client.publish_confirmed("key", b"unroutable there too", exchange=exchange, message_id="a")
    direct.bind(queue, alternate)
    for body in (b"taken", b"duplicate"):
        assert client.publish_confirmed("key", body, exchange=exchange, message_id="a") == "ack"
    assert direct.bodies(queue) == [b"taken"]
    assert client.received(spec.Basic.Return) == []


def test_a_message_that_one_of_two_queues_refuses_stays_unseen(
        proxy, connect, direct, queue, full_queue):
    exchange, key = direct.exchange("fanout"), unique()
    for name in (queue, full_queue):
        direct.bind(name, exchange)
    client = connect(proxy)
    assert client.publish_confirmed(key, b"first", exchange=exchange, message_id="a") == "nack"
    direct.drain(full_queue)
    assert client.publish_confirmed(key, b"retry", exchange=exchange, message_id="a") == "ack"
    assert direct.bodies(full_queue) == [b"retry"]
