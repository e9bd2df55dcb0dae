"""Closing a socket, or the proxy, loses nothing that was written."""

import fcntl
import signal
import socket
import struct
import termios
import time

import pytest
from pika import spec

from harness import frames
from harness.certificates import Authority
from harness.system import HOST, is_listening, wait_until
from net_harness.sockets import (Unattended, client_tls, complaints, descriptors, dial, read_to_end,
                                 server_tls, sockets_to)

CONNECTION_FORCED = 320
# The proxy passes this protocol through, so a test can send any bytes after it.
AMQP_1_0 = b"AMQP\x03\x01\x00\x00"


def close_once_sent(connected):
    """A close with bytes unread is a reset, which would discard the closer's own unsent bytes."""
    wait_until(lambda: fcntl.ioctl(connected, termios.TIOCOUTQ, bytes(4)) == bytes(4))
    connected.close()


def reset(connected):
    connected.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    close_once_sent(connected)


def fill(connected):
    """Writes until backpressure has come all the way back, and returns how much went."""
    sent = 0
    connected.settimeout(0.5)
    with pytest.raises(TimeoutError):
        while sent < 256 << 20:
            sent += connected.send(bytes(1 << 16))
    return sent


@pytest.fixture
def bare_pair(request, start_proxy, cleanup, tmp_path):
    """A proxy, and the test's sockets on both sides of it. Its parameter turns on TLS upstream."""
    server = Unattended(cleanup)
    authority = Authority(tmp_path) if getattr(request, "param", False) else None
    proxy = start_proxy(upstream=f"{'amqps' if authority else 'amqp'}://{HOST}:{server.port}",
                        upstream_ca=authority and authority.cert, handshake_timeout="5m")
    client = dial(cleanup, proxy).socket
    client.sendall(AMQP_1_0)
    upstream = server.accept()
    if authority:
        context = server_tls(authority.issue("rabbit"))
        upstream = cleanup.enter_context(context.wrap_socket(upstream, server_side=True))
    assert upstream.recv(100) == AMQP_1_0
    upstream.sendall(AMQP_1_0)
    assert client.recv(100) == AMQP_1_0
    return proxy, client, upstream


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
@pytest.mark.parametrize("ids", [False, True], ids=["no-ids", "ids"])
@pytest.mark.parametrize("leave", [close_once_sent, reset])
def test_a_client_that_writes_and_leaves_has_everything_forwarded(
        broker, start_link, start_proxy, cleanup, direct, queue, tmp_path, tls, ids, leave):
    link = start_link(broker.port)
    cert, key = broker.authority.issue("proxy", folder=tmp_path) if tls else (None, None)
    proxy = start_proxy(upstream=link.url, tls_cert=cert, tls_key=key)
    client = dial(cleanup, proxy, client_tls(broker.authority) if tls else None)
    client.login().open_channel()
    client.send_bytes(*(frame for number in range(500) for frame in client.prepare(
        queue, bytes(4000), message_id=str(number) if ids else None)))
    leave(client.socket)
    link.last.up.wait_for_end()
    assert len(link.last.up.methods(spec.Basic.Publish)) == 500
    # RabbitMQ itself may drop the last publishes before an abrupt close. Only with ids does the
    # proxy have confirms to wait for.
    if ids:
        direct.wait_for_depth(queue, 500)
    wait_until(lambda: not sockets_to(proxy, link.port))


def test_a_failed_write_to_the_client_does_not_end_reading_from_it(bare_pair):
    proxy, client, upstream = bare_pair
    proxy.signal(signal.SIGSTOP)
    upstream.sendall(b"too late")
    client.sendall(b"last words")
    reset(client)
    proxy.signal(signal.SIGCONT)
    assert read_to_end(upstream) == b"last words"


@pytest.mark.parametrize("bare_pair", [False, True], ids=["plain", "tls"], indirect=True)
def test_a_broker_that_talks_but_does_not_read_still_gets_every_byte(bare_pair):
    proxy, client, upstream = bare_pair
    client.sendall(bytes(1 << 20))
    close_once_sent(client)
    for _ in range(14):  # for longer than the proxy waits for confirms, or for a client
        time.sleep(0.5)
        upstream.sendall(frames.HEARTBEAT)
    assert len(read_to_end(upstream)) == 1 << 20
    port = upstream.getsockname()[1]
    upstream.close()
    wait_until(lambda: not sockets_to(proxy, port))


def test_a_client_that_goes_on_talking_gets_the_brokers_last_bytes(bare_pair):
    _, client, upstream = bare_pair
    upstream.sendall(bytes(1 << 20))
    close_once_sent(upstream)
    for _ in range(5):
        time.sleep(0.1)
        client.sendall(frames.HEARTBEAT)
    assert len(read_to_end(client)) == 1 << 20


def test_a_client_that_never_closes_is_let_go(bare_pair):
    proxy, client, upstream = bare_pair
    before = descriptors(proxy)
    upstream.close()
    assert read_to_end(client) == b""
    wait_until(lambda: descriptors(proxy) == before - 2)


@pytest.mark.parametrize("bare_pair", [False, True], ids=["plain", "tls"], indirect=True)
def test_a_slow_broker_gets_every_byte_of_a_client_that_has_left(bare_pair):
    _, client, upstream = bare_pair
    sent = fill(client)
    client.close()
    assert len(read_to_end(upstream)) == sent


def test_backpressure_holds_each_way_and_then_delivers(bare_pair):
    _, client, upstream = bare_pair
    for source, sink in ((client, upstream), (upstream, client)):
        left = fill(source)
        sink.settimeout(30)
        while left:
            chunk = sink.recv(1 << 20)
            assert chunk
            left -= len(chunk)


def test_a_broker_that_dies_while_its_side_is_paused_is_noticed(bare_pair):
    proxy, _, upstream = bare_pair
    port = upstream.getsockname()[1]
    fill(upstream)
    before = descriptors(proxy)
    upstream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    upstream.close()
    wait_until(lambda: descriptors(proxy) < before, f"the socket to port {port} to be closed")


def test_both_sockets_have_keepalive(broker, proxy, connect):
    def timers():
        rows = sockets_to(proxy, proxy.port) + sockets_to(proxy, broker.port)
        return [row[5][:2] for row in rows]

    connect(proxy)
    keepalive = "02"
    wait_until(lambda: timers() == [keepalive, keepalive])


def test_open_connections_work_on_through_a_drain(start_proxy, connect, direct, queue):
    proxy = start_proxy(drain_timeout="5m")
    client = connect(proxy)
    assert client.publish_confirmed(queue, b"one", message_id="a") == "ack"
    delivery = client.get(queue)
    proxy.signal(signal.SIGTERM)
    wait_until(lambda: not is_listening(proxy.port), "the listener to close")
    client.send(spec.Basic.Ack(delivery.method.delivery_tag))
    assert client.publish_confirmed(queue, b"two", message_id="b") == "ack"
    client.close()
    assert proxy.wait() == 0
    assert complaints(proxy) == []

    assert connect(proxy.start()).publish_confirmed(queue, b"again", message_id="b") == "ack"
    assert direct.bodies(queue) == [b"two"]


def test_a_drain_with_no_connections_ends_at_once(start_proxy):
    proxy = start_proxy(drain_timeout="5m")
    proxy.signal(signal.SIGTERM)
    assert proxy.wait() == 0


def test_the_drain_timeout_tells_clients_and_forwards_waiting_copies(broker, start_link,
                                                                     start_proxy, connect, direct,
                                                                     queue):
    link = start_link(broker.port)
    proxy = start_proxy(upstream=link.url, drain_timeout="300ms")
    first, second = connect(proxy), connect(proxy)
    link.pipes[0].up.hold()
    first.publish(queue, b"stuck", message_id="a")
    link.pipes[0].up.wait_for_bytes(b"stuck")
    second.publish(queue, b"copy", message_id="a")
    proxy.wait_for_metric("waits_total", 1)
    proxy.signal(signal.SIGTERM)
    assert proxy.wait() == 0
    for client in (first, second):
        assert client.expect(spec.Connection.Close).method.reply_code == CONNECTION_FORCED
    assert direct.bodies(queue, at_least=1) == [b"copy"]


def test_peers_that_read_nothing_cannot_hold_up_the_exit(bare_pair):
    proxy, client, upstream = bare_pair
    fill(client)
    fill(upstream)
    proxy.signal(signal.SIGTERM)
    assert proxy.wait() == 0
