"""Corners in which a real broker or client differs from what the protocol suggests."""

import time

import pytest
from pika import spec

from harness import frames, raw
from harness.direct import Direct
from harness.system import unique, wait_until

local_only = pytest.mark.parametrize("proxy_defaults", ["local"], indirect=True)


@local_only
def test_a_dead_no_ack_consumer_does_not_drain_its_queue_under_an_alarm(
        start_broker, start_proxy, connect):
    broker = start_broker()
    proxy = start_proxy(upstream=broker.url)
    direct = Direct(broker.port)
    queues = {message_id: direct.queue() for message_id in ("awaits a confirm", None)}
    for queue in [*queues.values()] * 1500:
        direct.client.publish(queue, bytes(50_000))
    assert set(direct.client.outcomes()) == {"ack"}
    broker.ctl("set_vm_memory_high_watermark", "absolute", "1")

    for message_id, queue in queues.items():
        client = connect(proxy, confirm=False)
        client.send(spec.Basic.Consume(queue=queue, no_ack=True))
        while not client.received(spec.Connection.Blocked):
            client.publish("nowhere", b"probe")
            client.expect(spec.Basic.Deliver)
        client.publish("nowhere", b"reply", message_id=message_id)
        client.abort()
        status = spec.Queue.Declare(queue=queue, passive=True)
        wait_until(lambda: direct.client.call(status).method.consumer_count == 0
                   or direct.depth(queue) == 0, "the end of the consumer")
        assert direct.depth(queue) > 0


@local_only
def test_a_blocked_publisher_is_paused_and_not_closed_at_the_held_limit(
        start_broker, start_proxy, connect):
    broker = start_broker()
    proxy = start_proxy(upstream=broker.url, max_held="4MiB", max_held_per_connection="4MiB")
    client = connect(proxy)
    broker.ctl("set_vm_memory_high_watermark", "absolute", "1")
    while not client.received(spec.Connection.Blocked):
        client.publish("nowhere", b"probe")
        client.listen(0.2)

    burst = b"".join(frames.publish_frames(1, "nowhere", b"small")) * 1000
    client.socket.settimeout(2)
    with pytest.raises(TimeoutError):
        for _ in range(2000):
            client.socket.sendall(burst)
    assert proxy.metric("faults_total") == 0

    paused_at = proxy.metric("forwarded_total")
    broker.ctl("set_vm_memory_high_watermark", "0.4")
    wait_until(lambda: proxy.metric("forwarded_total") > paused_at, "the publisher to resume")


@pytest.mark.parametrize("close, channel", [(spec.Channel.Close, 1), (spec.Connection.Close, 0)])
def test_a_close_waits_no_longer_once_a_no_ack_delivery_comes(
        linked_proxy, uplink, connect, direct, queue, close, channel):
    client = connect(linked_proxy, confirm=False)
    client.call(spec.Basic.Consume(queue=queue, no_ack=True))
    uplink.last.up.hold()
    client.send_bytes(*client.prepare("nowhere", b"unconfirmed", message_id="a"),
                      frames.method_frame(channel, close(200, "", 0, 0)))
    uplink.last.up.wait_for_bytes(b"unconfirmed")
    direct.publish(queue, b"lost")
    client.expect(spec.Basic.Deliver)
    start = time.monotonic()
    uplink.last.up.wait_for(close)
    assert time.monotonic() - start < 3


@local_only
def test_a_swallowed_confirm_is_made_up_for_with_a_heartbeat(linked_proxy, uplink, connect, queue):
    """The broker's next one may be a whole interval later, and pika bears little more."""
    client = connect(linked_proxy, confirm=False, heartbeat=8)
    client.publish(queue, message_id="a")
    uplink.last.down.wait_for(spec.Basic.Ack)
    uplink.last.down.hold()
    assert client.read_frame(8).marshal() == frames.HEARTBEAT


@pytest.mark.parametrize("first_link", ["alternate", "binding"])
def test_an_exchange_is_known_to_lead_to_a_headers_exchange_in_any_order_of_declaration(
        proxy, connect, direct, first_link):
    client = connect(proxy)
    front, middle, last = unique(), unique(), unique()
    arguments = {"alternate-exchange": middle} if first_link == "alternate" else None
    client.call(spec.Exchange.Declare(exchange=front, type="fanout", arguments=arguments))
    client.call(spec.Exchange.Declare(exchange=middle, type="fanout"))
    if first_link == "binding":
        client.call(spec.Exchange.Bind(source=front, destination=middle))
    client.call(spec.Exchange.Declare(exchange=last, type="headers"))
    client.call(spec.Exchange.Bind(source=middle, destination=last))

    for reader in ("x", "y"):
        queue = direct.queue()
        direct.bind(queue, last, arguments={"to": reader})
        for _ in range(2):
            client.publish_confirmed("", exchange=front, message_id="a", headers={"to": reader})
        assert direct.depth(queue) == 1


def test_a_recover_between_an_ack_and_its_commit_does_not_close_the_channel(
        proxy, connect, direct, queue):
    direct.publish(queue, b"work")
    client = connect(proxy, confirm=False)
    client.publish("nowhere", message_id="puts the channel in confirm mode")
    client.call(spec.Tx.Select())
    client.send(spec.Basic.Ack(client.get(queue).method.delivery_tag))
    client.call(spec.Basic.Recover(requeue=True))
    client.call(spec.Tx.Commit())
    client.sync()
    assert direct.bodies(queue, at_least=1) == [b"work"]


def test_its_own_message_may_be_split_just_after_its_record_ends(
        start_proxy, connect, direct, queue):
    client, outgoing = connect(start_proxy(window="4s")), direct.queue()
    assert client.publish_confirmed(queue, b"whole", message_id="a") == "ack"
    time.sleep(3.5)
    client.get(queue, no_ack=True)
    time.sleep(0.6)
    for part in range(3):
        client.publish(outgoing, b"%d" % part, message_id="a", headers={"part": part})
    assert client.outcomes() == ["ack"] * 4
    assert direct.bodies(outgoing) == [b"0", b"1", b"2"]


@local_only
def test_consumers_that_end_with_their_queues_are_forgotten(proxy, connect, monkeypatch):
    monkeypatch.setitem(raw.CAPABILITIES, "consumer_cancel_notify", False)
    client = connect(proxy)
    for _ in range(50):
        queue = client.call(spec.Queue.Declare(queue=unique(), exclusive=True)).method.queue
        client.call(spec.Basic.Consume(queue=queue))
        client.call(spec.Queue.Delete(queue=queue))
    assert proxy.metric("held_bytes") < 2048
