"""Stated limits and malformed input: a quick, clear refusal that harms no other connection."""

import resource
import socket
import struct
import time

import pytest
from pika import spec

from harness import frames
from harness.system import HOST, wait_until
from net_harness.sockets import (answer_to, complaints, cpu_seconds, descriptors, dial, read_to_end,
                                 sockets_to)

FRAME_ERROR, SYNTAX_ERROR, UNEXPECTED_FRAME, RESOURCE_ERROR = 501, 502, 505, 506
MAX_TABLE_DEPTH = 128
WITH_HEADERS, WITH_MESSAGE_ID = 0x2000, 0x0080

PUBLISH, HEADER, BODY = frames.publish_frames(1, "nowhere", b"secret body", message_id="a")


def method(payload):
    return frames.raw_frame(spec.FRAME_METHOD, 1, payload)


def header(flags, properties):
    payload = struct.pack(">HHQH", spec.Basic.INDEX, 0, 0, flags) + properties
    return frames.raw_frame(spec.FRAME_HEADER, 1, payload)


def sized(content):
    return struct.pack(">I", len(content)) + content


def nested_table(depth):
    return b"".join(struct.pack(">I", 7 * left) + b"\x01kF" * (left > 0)
                    for left in reversed(range(depth)))


def publish_with_table(queue, table):
    return frames.publish_frames(1, queue)[0] + header(WITH_HEADERS | WITH_MESSAGE_ID,
                                                       table + b"\x01t")


@pytest.fixture
def refusal(connect, direct, queue):
    """refusal(proxy, data) sends data, checks what must hold of any refusal, and gives its code."""
    def provoke(proxy, data, cause):
        bystander, client = connect(proxy), connect(proxy)
        client.send_bytes(data)
        close = client.expect(spec.Connection.Close).method
        client.send(spec.Connection.CloseOk(), channel=0)
        client.wait_for_end()

        [line] = complaints(proxy)
        assert f"{HOST}:{client.socket.getsockname()[1]}" in line
        assert close.reply_text.removeprefix("amqp-dedup: ") in line
        assert "secret" not in proxy.log
        assert proxy.metric("faults_total") == proxy.metric("faults_total", cause=cause) == 1
        for body in (b"one", b"two"):
            assert bystander.publish_confirmed(queue, body, message_id="a") == "ack"
        assert direct.bodies(queue) == [b"one"]
        return close.reply_code
    return provoke


MALFORMED = {
    "frame-end": (PUBLISH[:-1] + b"\x00", FRAME_ERROR),
    "frame-type": (frames.raw_frame(9, 1, b"secret"), FRAME_ERROR),
    "short-method": (method(b"\x00\x3c"), FRAME_ERROR),
    "short-publish": (method(PUBLISH[7:-4]) + HEADER, SYNTAX_ERROR),
    "short-header": (PUBLISH + frames.raw_frame(spec.FRAME_HEADER, 1, b"\x00\x3c"), SYNTAX_ERROR),
    "short-id": (PUBLISH + header(WITH_MESSAGE_ID, b"\xffa"), SYNTAX_ERROR),
    "long-table": (publish_with_table("nowhere", b"\xff\xff\xff\xff"), SYNTAX_ERROR),
    "table-type": (publish_with_table("nowhere", sized(b"\x01k?")), SYNTAX_ERROR),
    "header-alone": (HEADER, UNEXPECTED_FRAME),
    "body-alone": (BODY, UNEXPECTED_FRAME),
    "no-header": (PUBLISH + BODY, UNEXPECTED_FRAME),
    "no-body": (PUBLISH + HEADER + PUBLISH, UNEXPECTED_FRAME),
    "long-body": (PUBLISH + HEADER + frames.raw_frame(spec.FRAME_BODY, 1, bytes(99)),
                  UNEXPECTED_FRAME),
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_frame_closes_only_its_connection(proxy, refusal, name):
    data, code = MALFORMED[name]
    assert refusal(proxy, data, "malformed") == code


def test_messages_before_a_malformed_frame_are_forwarded(proxy, connect, direct, queue):
    client = connect(proxy)
    client.send_bytes(*client.prepare(queue, b"good", message_id="a"), MALFORMED["frame-end"][0])
    client.expect(spec.Connection.Close)
    assert direct.bodies(queue, at_least=1) == [b"good"]


def test_another_protocol_gets_the_amqp_header_and_no_upstream(broker, start_link, start_proxy):
    link = start_link(broker.port)
    proxy = start_proxy(upstream=link.url)
    assert answer_to(proxy, b"GET / HTTP/1.1\r\n\r\n") == frames.PROTOCOL_HEADER
    assert len(complaints(proxy)) == 1
    assert link.pipes == []


@pytest.mark.parametrize("limit, size", [(None, frames.FRAME_MAX + 1), (None, 0xffffffff),
                                         ("128KiB", (128 << 10) + 1)])
def test_a_frame_is_judged_by_its_length_field(start_proxy, refusal, limit, size):
    proxy = start_proxy(max_frame=limit)
    first_seven_bytes = struct.pack(">BHI", spec.FRAME_BODY, 1, size)
    assert refusal(proxy, PUBLISH + HEADER + first_seven_bytes, "frame_too_large") == FRAME_ERROR
    assert "--max-frame" in proxy.log


def test_a_frame_at_the_limit_passes(start_proxy, connect, direct, queue):
    client = connect(start_proxy(max_frame="128KiB"))
    body = bytes(128 << 10)
    client.send_bytes(*client.prepare(queue, body, message_id="a")[:2],
                      frames.raw_frame(spec.FRAME_BODY, 1, body))
    assert client.outcome(1) == "ack"
    assert direct.bodies(queue) == [body]


def test_a_table_at_the_depth_limit_passes(proxy, connect, direct, queue):
    client = connect(proxy)
    client.confirms[1].issue()
    client.send_bytes(publish_with_table(queue, nested_table(MAX_TABLE_DEPTH)))
    assert client.outcome(1) == "ack"
    assert direct.depth(queue) == 1


@pytest.mark.parametrize("depth", [MAX_TABLE_DEPTH + 1, 18000])
def test_a_deeper_table_is_refused(proxy, refusal, queue, depth):
    data = publish_with_table(queue, nested_table(depth))
    assert refusal(proxy, data, "table_too_deep") == SYNTAX_ERROR


@pytest.mark.parametrize("opening", [b"", b"AMQ", frames.PROTOCOL_HEADER])
def test_a_handshake_has_a_time_limit(start_proxy, opening):
    proxy = start_proxy(handshake_timeout="300ms")
    answer_to(proxy, opening)
    assert proxy.metric("faults_total", cause="handshake_timeout") == 1
    assert "--handshake-timeout" in proxy.log


def test_trickling_does_not_extend_the_handshake(start_proxy, cleanup):
    proxy = start_proxy(handshake_timeout="500ms")
    client = dial(cleanup, proxy)
    client.send_bytes(frames.PROTOCOL_HEADER, struct.pack(">BHI", spec.FRAME_METHOD, 0, 4000))
    wait_until(lambda: client.send_bytes(b"\0") or "--handshake-timeout" in proxy.log)
    client.wait_for_end()


def test_the_time_limit_ends_with_the_handshake(start_proxy, connect):
    client = connect(start_proxy(handshake_timeout="2s"))
    assert client.listen(2.3) == []
    client.sync()


def test_a_client_past_max_connections_is_refused_until_one_leaves(start_proxy, connect):
    proxy = start_proxy(max_connections=2)
    first, second = connect(proxy), connect(proxy)
    assert answer_to(proxy) == b""
    [line] = complaints(proxy)
    assert "--max-connections" in line
    assert proxy.metric("connections_refused_total") == 1
    first.close()
    proxy.wait_for_metric("connections", 1)
    connect(proxy)
    second.sync()


def test_the_soft_descriptor_limit_is_raised(start_proxy):
    proxy = start_proxy(wrapper=["prlimit", "--nofile=64:1000"])
    assert resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE) == (1000, 1000)
    assert "allows 468 connections" in proxy.log


def test_a_low_descriptor_limit_leaves_room_for_health_checks(start_proxy, connect, cleanup, queue):
    proxy = start_proxy(wrapper=["prlimit", "--nofile=64"], handshake_timeout="5m")
    client = connect(proxy)
    crowd = [dial(cleanup, proxy) for _ in range(100)]
    proxy.wait_for_metric("connections_refused_total", 85)
    assert "ulimit -n" in proxy.log
    assert client.publish_confirmed(queue, message_id="a") == "ack"
    for member in crowd[:15]:
        member.login()


@pytest.mark.parametrize("left", ["one", "none", "not even the spare"])
def test_running_out_of_descriptors_neither_spins_nor_exits(proxy, connect, cleanup, queue, left):
    client = connect(proxy)
    wait_until(lambda: not sockets_to(proxy, proxy.metrics_port))
    usual = resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE)
    limit = {"one": descriptors(proxy) + 1, "none": descriptors(proxy)}.get(left, 3)
    resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE, (limit, usual[1]))

    before, start = cpu_seconds(proxy), time.monotonic()
    late = cleanup.enter_context(socket.create_connection((HOST, proxy.port), 30))
    late.sendall(frames.PROTOCOL_HEADER)
    if limit > 3:
        assert read_to_end(late) == b""
    proxy.wait_for_log("out of file descriptors" if limit > 3 else "Too many open files")
    time.sleep(1)
    assert cpu_seconds(proxy) - before < 0.2 * (time.monotonic() - start)
    assert client.publish_confirmed(queue, message_id="a") == "ack"

    resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE, usual)
    assert connect(proxy).publish_confirmed(queue, message_id="b") == "ack"


def emulated_transaction(connect, proxy):
    """A channel on which the proxy holds the publishes until tx.commit."""
    client = connect(proxy, confirm=False)
    client.publish("nowhere", message_id="puts the channel in confirm mode")
    client.call(spec.Tx.Select())
    return client


def publish_megabytes(client, queue, count):
    for _ in range(count * 10):
        client.publish(queue, bytes(100_000))


def test_one_connection_can_hold_only_so_much(start_proxy, connect, direct, queue):
    proxy = start_proxy(max_held_per_connection="4MiB")
    client = emulated_transaction(connect, proxy)
    publish_megabytes(client, queue, 3)
    client.call(spec.Tx.Commit())
    publish_megabytes(client, queue, 5)
    close = client.expect((spec.Channel.Close, spec.Connection.Close)).method
    assert close.reply_code == RESOURCE_ERROR and "--max-held-per-connection" in close.reply_text
    [line] = complaints(proxy)
    assert "--max-held-per-connection" in line
    proxy.wait_for_metric("held_bytes", 0)
    assert direct.depth(queue) == 30


def test_all_connections_together_can_hold_only_so_much(start_proxy, connect, direct, queue):
    proxy = start_proxy(max_held="8MiB", max_held_per_connection="8MiB")
    first, second = (emulated_transaction(connect, proxy) for _ in range(2))
    publish_megabytes(first, queue, 5)
    wait_until(lambda: proxy.metric("held_bytes") >= 5e6)
    publish_megabytes(second, queue, 5)
    close = second.expect((spec.Channel.Close, spec.Connection.Close)).method
    assert close.reply_code == RESOURCE_ERROR and "--max-held" in close.reply_text
    assert proxy.metric("faults_total", cause="held_limit") == 1
    first.call(spec.Tx.Commit())
    assert direct.depth(queue) == 50
    first.close()
    proxy.wait_for_metric("held_bytes", 0)
