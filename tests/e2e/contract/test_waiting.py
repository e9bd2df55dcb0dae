"""A copy that arrives while the first is unconfirmed."""

import time

import pytest
from pika import spec

COPY_WAIT = 5


@pytest.fixture
def leave_unconfirmed(linked_proxy, uplink, connect):
    """Publishes a first copy that the link keeps from the broker, and returns that pipe."""
    def publish(queue):
        client = connect(linked_proxy)
        pipe = uplink.last
        pipe.up.hold()
        client.publish(queue, b"first", message_id="a")
        pipe.up.wait_for_bytes(b"first")
        return pipe
    return publish


def test_it_waits_unanswered_and_is_dropped_once_the_first_is_accepted(
        leave_unconfirmed, linked_proxy, connect, direct, queue):
    client = connect(linked_proxy)
    pipe = leave_unconfirmed(queue)
    client.publish(queue, b"copy", message_id="a")
    assert client.listen(0.5) == []
    assert direct.depth(queue) == 0
    pipe.up.release()
    assert client.outcomes() == ["ack"]
    assert direct.bodies(queue) == [b"first"]
    assert linked_proxy.metric("waits_total") == 1
    assert linked_proxy.metric("pending_ids") == 0
    client.close()
    pipe.cut()
    linked_proxy.wait_for_metric("held_bytes", 0)


def test_one_of_the_waiting_copies_takes_the_place_of_a_lost_first(
        leave_unconfirmed, linked_proxy, connect, direct, queue):
    clients = [connect(linked_proxy) for _ in range(3)]
    pipe = leave_unconfirmed(queue)
    body = b"copy" * 100_000
    for client in clients:
        client.publish(queue, body, message_id="a")
    linked_proxy.wait_for_metric("waits_total", 3)
    pipe.cut()
    assert [client.outcomes() for client in clients] == [["ack"]] * 3
    assert direct.bodies(queue) == [body]


def test_it_takes_the_place_of_a_nacked_first(
        linked_proxy, uplink, connect, direct, full_queue):
    client, first = connect(linked_proxy), connect(linked_proxy)
    uplink.last.down.hold()
    first.publish(full_queue, b"first", message_id="a")
    uplink.last.down.wait_for(spec.Basic.Nack)
    client.publish(full_queue, b"copy", message_id="a")
    linked_proxy.wait_for_metric("waits_total", 1)
    assert direct.bodies(full_queue) == [b"filler"]
    uplink.last.down.release()
    assert (first.outcomes(), client.outcomes()) == (["nack"], ["ack"])
    assert direct.bodies(full_queue) == [b"copy"]


def test_it_is_still_delivered_if_its_own_application_dies_while_it_waits(
        leave_unconfirmed, linked_proxy, connect, direct, queue):
    client = connect(linked_proxy, confirm=False)
    pipe = leave_unconfirmed(queue)
    client.publish(queue, b"copy", message_id="a")
    client.abort()
    linked_proxy.wait_for_metric("waits_total", 1)
    pipe.cut()
    assert direct.bodies(queue, at_least=1) == [b"copy"]


def test_it_is_forwarded_after_five_seconds(
        leave_unconfirmed, linked_proxy, connect, direct, queue):
    client = connect(linked_proxy)
    leave_unconfirmed(queue)
    start = time.monotonic()
    assert client.publish_confirmed(queue, b"copy", message_id="a") == "ack"
    assert COPY_WAIT - 0.5 < time.monotonic() - start < 3 * COPY_WAIT
    assert direct.bodies(queue) == [b"copy"]
    assert linked_proxy.metric("forwarded_total", reason="unsure") == 1


def test_later_messages_of_its_channel_stay_behind_it_but_other_channels_go_on(
        leave_unconfirmed, linked_proxy, connect, direct, queue):
    client = connect(linked_proxy).open_channel(2, confirm=True)
    pipe = leave_unconfirmed(queue)
    client.publish(queue, b"before", message_id="b")
    client.publish(queue, b"copy", message_id="a")
    client.publish(queue, b"no id")
    client.publish(queue, b"new id", message_id="c")
    assert client.outcome(1) == "ack"
    assert client.publish_confirmed(queue, b"other channel", channel=2, message_id="d") == "ack"
    assert list(client.confirms[1].outstanding) == [2, 3, 4]
    pipe.cut()
    assert client.outcomes() == ["ack"] * 4
    assert direct.bodies(queue) == [b"before", b"other channel", b"copy", b"no id", b"new id"]


def test_later_messages_pass_a_copy_whose_first_is_on_the_same_channel(
        linked_proxy, uplink, connect, direct, queue):
    client = connect(linked_proxy)
    uplink.last.down.hold()
    for body, message_id in [(b"first", "a"), (b"copy", "a"), (b"later", "b")]:
        client.publish(queue, body, message_id=message_id)
    direct.wait_for_depth(queue, 2)
    uplink.last.down.release()
    assert client.outcomes() == ["ack"] * 3
    assert direct.bodies(queue) == [b"first", b"later"]


def test_a_close_stays_behind_it(leave_unconfirmed, linked_proxy, connect, direct, queue):
    client = connect(linked_proxy, confirm=False)
    pipe = leave_unconfirmed(queue)
    client.publish(queue, b"copy", message_id="a")
    client.send(spec.Connection.Close(200, "", 0, 0), channel=0)
    assert client.listen(0.3) == []
    pipe.cut()
    client.expect(spec.Connection.CloseOk)
    assert direct.bodies(queue) == [b"copy"]
