"""An id counts as seen only once the broker has taken its message."""

import time

import pytest
from pika import spec

from harness.frames import method_frame
from harness.system import unique

CLOSING_WAIT = 5

with_and_without_confirms = pytest.mark.parametrize("confirm", [True, False],
                                                    ids=["confirms", "no confirms"])


def retry_twice(client, routing_key, **options):
    for body in (b"retry", b"second retry"):
        assert client.publish_confirmed(routing_key, body, message_id="a", **options) == "ack"


@with_and_without_confirms
def test_a_retry_is_delivered_after_a_nack(confirm, proxy, connect, direct, full_queue):
    client = connect(proxy, confirm)
    client.publish(full_queue, b"first", message_id="a")
    if confirm:
        assert client.outcomes() == ["nack"]
    client.close()
    assert direct.bodies(full_queue) == [b"filler"]
    retry_twice(connect(proxy), full_queue)
    assert direct.bodies(full_queue) == [b"retry"]
    assert proxy.metric("unconfirmed_total") == 1


@with_and_without_confirms
@pytest.mark.parametrize("mandatory", [True, False], ids=["mandatory", "not mandatory"])
def test_a_retry_is_delivered_after_an_unroutable_first_copy(
        mandatory, confirm, proxy, connect, direct):
    queue, body = unique(), b"x" * 200_000
    client = connect(proxy, confirm)
    client.publish(queue, body, message_id="a", mandatory=mandatory)
    if confirm:
        assert client.outcomes() == ["ack"]
    else:
        client.close()
    returns = client.received(spec.Basic.Return)
    assert [returned.body for returned in returns] == ([body] if mandatory else [])
    direct.queue(name=queue)
    retry_twice(connect(proxy), queue)
    assert direct.bodies(queue) == [b"retry"]


def test_a_retry_is_delivered_after_the_link_lost_the_first_copy(
        linked_proxy, uplink, connect, direct, queue):
    client = connect(linked_proxy)
    uplink.last.up.hold()
    client.publish(queue, b"first", message_id="a")
    uplink.last.up.wait_for_bytes(b"first")
    uplink.cut()
    client.wait_for_end()
    assert client.confirms[1].outcomes == {}
    retry_twice(connect(linked_proxy), queue)
    assert direct.bodies(queue) == [b"retry"]


def test_a_retry_is_forwarded_when_the_link_lost_the_confirm(
        linked_proxy, uplink, connect, direct, queue):
    """Nobody knows the first copy's fate, so this duplicate is missed by design."""
    client = connect(linked_proxy)
    uplink.last.down.hold()
    client.publish(queue, b"first", message_id="a")
    uplink.last.down.wait_for(spec.Basic.Ack)
    uplink.cut()
    client.wait_for_end()
    retry_twice(connect(linked_proxy), queue)
    assert direct.bodies(queue) == [b"first", b"retry"]


def test_a_retry_is_delivered_after_a_channel_error(proxy, connect, direct, queue):
    exchange = unique()
    client = connect(proxy)
    client.publish("", b"first", exchange=exchange, message_id="a")
    assert client.expect(spec.Channel.Close).method.reply_code == 404
    client.send(spec.Channel.CloseOk())
    direct.bind(queue, direct.exchange("fanout", name=exchange))
    retry_twice(client.open_channel(confirm=True), "", exchange=exchange)
    assert direct.bodies(queue) == [b"retry"]


def test_a_publish_that_a_failed_channel_discards_stays_unseen(proxy, connect, direct, queue):
    client = connect(proxy)
    client.publish("", exchange=unique())
    client.expect(spec.Channel.Close)
    client.publish(queue, b"discarded", message_id="a")
    client.send(spec.Channel.CloseOk())
    retry_twice(client.open_channel(confirm=True), queue)
    assert direct.bodies(queue) == [b"retry"]


def test_a_retry_is_delivered_after_a_body_cut_short(linked_proxy, uplink, connect, direct, queue):
    client = connect(linked_proxy)
    client.send_bytes(*client.prepare(queue, b"x" * 200_000, message_id="a")[:-1])
    uplink.last.up.wait_for(spec.Basic.Publish)
    client.abort()
    retry_twice(connect(linked_proxy), queue)
    assert direct.bodies(queue) == [b"retry"]


@with_and_without_confirms
def test_a_retry_is_dropped_after_the_application_died_before_its_confirm(
        confirm, linked_proxy, uplink, connect, direct, queue):
    client = connect(linked_proxy, confirm)
    client.publish(queue, b"earlier", message_id="earlier")
    pipe = uplink.last
    pipe.down.wait_for(spec.Basic.Ack)
    pipe.down.hold()
    client.publish(queue, b"first", message_id="a")
    client.abort()
    pipe.down.wait_for(spec.Basic.Ack, count=2)
    time.sleep(0.3)
    assert not pipe.up.ended
    pipe.down.release()
    pipe.up.wait_for_end()
    assert pipe.up.methods((spec.Channel.Close, spec.Connection.Close)) == []

    retry_twice(connect(linked_proxy), queue)
    assert direct.bodies(queue) == [b"earlier", b"first"]


def test_all_that_a_dying_application_wrote_is_forwarded_and_recorded(
        proxy, connect, direct, queue):
    ids = [b"%d" % number for number in range(200)]
    client = connect(proxy, confirm=False)
    client.send_bytes(*(frame for message_id in ids
                        for frame in client.prepare(queue, message_id, message_id=message_id)))
    client.abort()
    direct.wait_for_depth(queue, len(ids))
    client = connect(proxy)
    for message_id in ids:
        client.publish(queue, b"retry", message_id=message_id)
    assert set(client.outcomes()) == {"ack"}
    assert direct.bodies(queue) == ids


@pytest.mark.parametrize("close, channel", [(spec.Channel.Close, 1), (spec.Connection.Close, 0)])
def test_a_close_right_behind_a_publish_waits_for_its_confirm(
        close, channel, proxy, connect, direct):
    queue = direct.queue("quorum")
    for body in (b"first", b"second"):
        client = connect(proxy, confirm=False)
        client.send_bytes(*client.prepare(queue, body, message_id="a"),
                          method_frame(channel, close(200, "", 0, 0)))
        client.expect((spec.Channel.CloseOk, spec.Connection.CloseOk))
    assert direct.bodies(queue) == [b"first"]


def test_the_waits_for_a_confirm_that_never_comes_are_bounded(linked_proxy, uplink, connect, queue):
    clients = [connect(linked_proxy) for _ in range(3)]
    for number, (client, pipe) in enumerate(zip(clients, uplink.pipes)):
        pipe.down.hold()
        client.publish(queue, message_id=f"id-{number}")
    start = time.monotonic()
    clients[0].send(spec.Channel.Close(200, "", 0, 0))
    clients[1].send(spec.Connection.Close(200, "", 0, 0), channel=0)
    clients[2].abort()

    streams = [pipe.up for pipe in uplink.pipes]
    time.sleep(1)
    assert not any(stream.ended or stream.methods((spec.Channel.Close, spec.Connection.Close))
                   for stream in streams)
    streams[0].wait_for(spec.Channel.Close)
    streams[1].wait_for(spec.Connection.Close)
    streams[2].wait_for_end()
    assert CLOSING_WAIT - 0.5 < time.monotonic() - start < 3 * CLOSING_WAIT


def test_a_return_is_matched_by_route_and_id_and_not_by_age(proxy, connect, direct):
    slow, missing = direct.queue("quorum"), unique()
    routes = [(slow, "a"), (slow, "b"), (missing, "a"), (slow, "c"), (missing, "d")]
    client = connect(proxy)
    client.send_bytes(*(frame for key, message_id in routes
                        for frame in client.prepare(key, b"first", message_id=message_id)))
    assert client.outcomes() == ["ack"] * 5
    direct.queue(name=missing)
    for key, message_id in routes:
        client.publish_confirmed(key, b"retry", message_id=message_id)
    assert direct.bodies(slow) == [b"first"] * 3
    assert direct.bodies(missing) == [b"retry"] * 2


@pytest.mark.parametrize("routable_first", [True, False])
def test_a_return_that_lost_its_bcc_still_leaves_the_id_unseen(
        routable_first, proxy, connect, direct):
    present, missing = direct.queue("quorum"), unique()
    client = connect(proxy)
    targets = [present, missing] if routable_first else [missing, present]
    client.send_bytes(*(frame for target in targets for frame in client.prepare(
        "nowhere", b"first", message_id="a", headers={"BCC": [target]})))
    assert client.outcomes() == ["ack", "ack"]
    direct.queue(name=missing)
    retry_twice(client, "nowhere", headers={"BCC": [missing]})
    assert direct.bodies(present) == [b"first"]
    assert direct.bodies(missing) == [b"retry"]
    assert client.received(spec.Basic.Return) == []


def test_only_the_returns_that_the_client_asked_for_reach_it(proxy, connect):
    missing = unique()
    publishes = [(b"1", "a", False), (b"2", None, True), (b"3", "a", True), (b"4", None, False),
                 (b"5", "b", True), (b"6", "b", False)]
    client = connect(proxy)
    client.send_bytes(*(frame for body, message_id, mandatory in publishes for frame in
                        client.prepare(missing, body, message_id=message_id, mandatory=mandatory)))
    assert client.outcomes() == ["ack"] * 6
    assert sorted(event.body for event in client.received(spec.Basic.Return)) == [b"2", b"3", b"5"]
    assert proxy.metric("dropped_total") == 0
