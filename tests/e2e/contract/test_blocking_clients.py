"""Single-threaded clients read nothing while they write, which the broker allows."""

import socket

from pika import spec

from harness import frames

BACKLOG = 24  # MB, and so more than the sockets and the proxy buffer between them


def stall_on_a_backlog(client, direct):
    """Starts a consumer whose deliveries fill every buffer."""
    backlog = direct.queue()
    for _ in range(BACKLOG):
        direct.publish(backlog, bytes(1_000_000))
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 18)
    client.call(spec.Basic.Consume(queue=backlog, no_ack=True))
    client.expect(spec.Basic.Deliver)


def test_a_consumer_that_is_behind_can_still_publish(proxy, connect, direct, queue):
    client = connect(proxy, confirm=False)
    stall_on_a_backlog(client, direct)
    for number in range(2000):
        client.publish(queue, bytes(10_000), message_id=f"id-{number}")
    direct.wait_for_depth(queue, 2000)


def test_it_can_also_publish_duplicates(proxy, connect, direct, queue):
    """The first copies' confirms are stuck behind the deliveries, so some copies may pass."""
    client = connect(proxy, confirm=False)
    stall_on_a_backlog(client, direct)
    for number in range(2000):
        client.publish(queue, bytes(10_000), message_id=f"id-{number // 2}")
    client.close()
    assert len({found.properties.message_id for found in direct.drain(queue)}) == 1000


def test_a_publisher_may_leave_its_confirms_unread_until_the_end(proxy, connect, direct, queue):
    client = connect(proxy)
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
    client.publish_confirmed(queue, message_id="a")
    thousand_copies = b"".join(frames.publish_frames(1, queue, message_id="a")) * 1000
    for _ in range(500):
        client.send_bytes(thousand_copies)
    proxy.wait_for_metric("dropped_total", 500_000)
    assert direct.depth(queue) == 1
