"""A broker that blocks publishers, or goes away. Each test has a broker of its own."""

import pytest
from pika import spec

from harness.direct import Direct

COPY_WAIT = 5


def test_time_under_connection_blocked_does_not_count_against_a_waiting_copy(
        start_broker, start_proxy, connect):
    broker = start_broker()
    proxy = start_proxy(upstream=broker.url)
    queue = Direct(broker.port).queue()
    first, second = connect(proxy), connect(proxy)
    broker.ctl("set_vm_memory_high_watermark", "absolute", "1")
    # The broker blocks a connection only when it publishes.
    while not first.received(spec.Connection.Blocked):
        first.publish("nowhere", b"probe")
        first.listen(0.2)
    assert proxy.metric("blocked_connections") == 1

    first.publish(queue, b"first", message_id="a")
    proxy.wait_for_metric("forwarded_total", 1, reason="first")
    first.publish(queue, b"copy on the same channel", message_id="a")
    second.publish(queue, b"copy on another connection", message_id="a")
    assert second.listen(COPY_WAIT + 1) == []

    broker.ctl("set_vm_memory_high_watermark", "0.4")
    first.expect(spec.Connection.Unblocked)
    assert set(first.outcomes() + second.outcomes()) == {"ack"}
    assert Direct(broker.port).bodies(queue) == [b"first"]
    assert proxy.metric("blocked_connections") == 0


@pytest.mark.parametrize("proxy_defaults", ["local"], indirect=True)
def test_the_window_outlasts_a_restart_of_the_broker(start_broker, start_proxy, connect):
    broker = start_broker()
    proxy = start_proxy(upstream=broker.url)
    queue = Direct(broker.port).queue()
    client = connect(proxy)
    assert client.publish_confirmed(queue, b"first", message_id="a", delivery_mode=2) == "ack"

    broker.stop()
    assert client.expect(spec.Connection.Close).method.reply_code == 320
    client.wait_for_end()

    broker.start()
    client = connect(proxy)
    for body, message_id in [(b"retry", "a"), (b"new", "b")]:
        assert client.publish_confirmed(queue, body, message_id=message_id) == "ack"
    assert Direct(broker.port).bodies(queue) == [b"first", b"new"]
