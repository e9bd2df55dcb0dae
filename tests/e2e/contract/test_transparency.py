"""What passes untouched, and how the ends of a connection learn of each other."""

import contextlib
import struct
import time

import proton.utils
import pytest
from pika import spec

from harness import frames
from harness.raw import RawClient
from harness.system import HOST, PATIENCE, free_port, unique

FIELD_VALUES = [b"t\1", b"b\xff", b"B\xff", b"s\xff\xfe", b"u\0\1", b"I\0\0\0\1", b"i\0\0\0\1",
                b"l" + bytes(8), b"L" + bytes(8), b"f" + bytes(4), b"d" + bytes(8), b"D\2\0\0\0\1",
                b"T" + bytes(8), b"V", b"x\0\0\0\2\0\xff", b"S\0\0\0\2hi", b"A\0\0\0\3Vt\1",
                b"F\0\0\0\3\1kV"]


@pytest.fixture
def downlink(linked_proxy, start_link):
    return start_link(linked_proxy.port)


def assert_untouched(downlink, uplink):
    assert uplink.last.up.data == downlink.last.up.data
    assert downlink.last.down.data == uplink.last.down.data


def test_a_connection_that_publishes_no_id_is_passed_byte_for_byte(
        downlink, uplink, connect, direct, queue):
    direct.publish(queue, b"x" * 300_000, message_id="delivered")
    client = connect(downlink)
    client.send_bytes(frames.HEARTBEAT)
    for number in range(200):
        client.publish(queue if number % 10 else "nowhere", b"%d" % number, mandatory=True)
    assert set(client.outcomes()) == {"ack"}
    client.send(spec.Basic.Reject(client.get(queue).method.delivery_tag, requeue=True))
    client.open_channel(2).call(spec.Tx.Select(), channel=2)
    client.call(spec.Basic.Consume(queue=queue), channel=2)
    client.send(spec.Basic.Ack(client.expect(spec.Basic.Deliver).method.delivery_tag), channel=2)
    client.publish(queue, channel=2)
    client.call(spec.Tx.Commit(), channel=2)
    client.close_channel(2)
    client.close()
    assert_untouched(downlink, uplink)


def test_a_first_copy_gains_only_a_select_and_the_mandatory_flag(downlink, uplink, connect, queue):
    client = connect(downlink, confirm=False)
    method, *content = client.prepare(queue, b"body", message_id="a", headers={"k": "v"})
    client.send_bytes(method, *content)
    client.close()
    [select] = uplink.last.up.methods(spec.Confirm.Select)
    added = frames.method_frame(1, select) + frames.publish_frames(1, queue, mandatory=True)[0]
    assert uplink.last.up.data == downlink.last.up.data.replace(method, added)
    assert downlink.last.down.methods((spec.Confirm.SelectOk, spec.Basic.Ack)) == []


def test_the_id_is_found_behind_headers_of_every_type(linked_proxy, uplink, connect, direct, queue):
    table = b"".join(b"\1" + value[:1] + value for value in FIELD_VALUES)
    flags = spec.BasicProperties.FLAG_HEADERS | spec.BasicProperties.FLAG_MESSAGE_ID
    header = frames.raw_frame(spec.FRAME_HEADER, 1, struct.pack(
        ">HHQHI", spec.Basic.INDEX, 0, 0, flags, len(table)) + table + b"\1a")
    client = connect(linked_proxy)
    for _ in range(2):
        client.send_bytes(client.prepare(queue)[0], header)
    assert client.outcomes() == ["ack", "ack"]
    assert direct.depth(queue) == 1
    assert uplink.last.up.data.count(header) == 1


def test_frames_over_the_specifications_size_pass_as_they_do_without_the_proxy(
        proxy, connect, direct, queue):
    client = connect(proxy)
    body = b"x" * frames.FRAME_MAX
    client.send_bytes(*client.prepare(queue, body, message_id="a")[:2],
                      frames.raw_frame(spec.FRAME_BODY, 1, body))
    assert client.outcomes() == ["ack"]
    assert direct.bodies(queue) == [body]

    headers = {"large": "x" * 100_000}
    direct.publish(queue, message_id="b", headers=headers)
    small_frames = connect(proxy, frame_max=8192)
    assert small_frames.get(queue).properties.headers == headers


def test_update_secret_is_passed_on(downlink, uplink, connect, direct, queue):
    client = connect(downlink)
    update_secret = struct.pack(">HHI", spec.Connection.INDEX, 70, 5) + b"guest" + b"\5renew"
    client.send_bytes(frames.raw_frame(spec.FRAME_METHOD, 0, update_secret))
    assert client.expect(frames.UnknownMethod).method.payload == b"\0\x0a\0\x47"
    assert_untouched(downlink, uplink)
    for _ in range(2):
        assert client.publish_confirmed(queue, message_id="a") == "ack"
    assert direct.depth(queue) == 1


def test_an_unknown_method_is_for_the_broker_to_judge(downlink, uplink, connect):
    client = connect(downlink)
    unknown = frames.raw_frame(spec.FRAME_METHOD, 1, struct.pack(">HH", spec.Basic.INDEX, 999))
    client.send_bytes(unknown)
    uplink.last.up.wait_for_bytes(unknown)
    client.wait_for_end()
    assert_untouched(downlink, uplink)


def test_a_refused_login_is_passed_on(downlink, uplink, cleanup):
    client = RawClient(downlink.port)
    cleanup.callback(client.abort)
    with pytest.raises(AssertionError, match="ACCESS_REFUSED"):
        client.login("alice", password="wrong")
    assert_untouched(downlink, uplink)


def test_amqp_1_0_is_passed_through_and_counted(linked_proxy, downlink, uplink, direct, queue):
    old_broker = direct.client.server_properties["version"].startswith("3.")
    connection = proton.utils.BlockingConnection(
        f"amqp://alice:alice@{HOST}:{downlink.port}", timeout=PATIENCE, allowed_mechs="PLAIN")
    sender = connection.create_sender(f"/amq/queue/{queue}" if old_broker else f"/queues/{queue}")
    for _ in range(2):
        sender.send(proton.Message(id="a", body="hello"))
    connection.close()
    assert len(direct.drain(queue, at_least=2)) == 2
    uplink.last.up.wait_for_end()
    assert_untouched(downlink, uplink)
    assert linked_proxy.metric("passthrough_connections_total") == 1


def test_with_the_broker_down_a_client_is_closed_at_once(start_proxy, cleanup):
    proxy = start_proxy(upstream=f"amqp://{HOST}:{free_port()}", connect_timeout="1m")
    client = RawClient(proxy.port)
    cleanup.callback(client.abort)
    start = time.monotonic()
    client.send_bytes(frames.PROTOCOL_HEADER)
    client.wait_for_end()
    assert time.monotonic() - start < 5
    assert proxy.metric("upstream_failures_total") == 1


def test_the_proxy_sends_no_heartbeats_for_a_dead_client(linked_proxy, uplink, connect, queue):
    client = connect(linked_proxy, heartbeat=1)
    for _ in range(2):
        client.publish_confirmed(queue, message_id="a")
    silent_from = len(uplink.last.up.data)
    client.wait_for_end()
    assert uplink.last.up.data[silent_from:] in (b"", frames.HEARTBEAT)


def test_the_proxy_sends_no_heartbeats_for_a_dead_broker(linked_proxy, uplink, connect):
    client = connect(linked_proxy, confirm=False, heartbeat=2)
    client.publish(unique(), message_id="a")
    uplink.last.down.wait_for(spec.Basic.Ack)
    uplink.last.down.hold()
    before = client.heartbeats
    # After two intervals the proxy closes the connection, if it has masked the silence.
    with contextlib.suppress(EOFError, ConnectionError):
        for _ in range(8):
            client.send_bytes(frames.HEARTBEAT)
            client.listen(0.5)
    assert client.heartbeats - before <= 1
