"""Dropped copies go to the audit exchange, and no fault there reaches the application."""

import signal

import pytest
from pika import spec

from harness.system import unique, wait_until


@pytest.fixture
def audit(direct):
    """An exchange, and the queue that is bound to it."""
    exchange, queue = direct.exchange("fanout"), direct.queue()
    direct.bind(queue, exchange)
    return exchange, queue


def assert_undisturbed(client, direct, queue):
    """Duplicates amid new messages: all are acked, and the client hears nothing else."""
    heard = len(client.history)
    names = [unique() for _ in range(20)]
    for name in names:
        client.publish(queue, name.encode(), message_id=name, mandatory=True)
        client.publish(queue, b"copy", message_id=name, mandatory=True)
    assert set(client.outcomes()) == {"ack"}
    client.sync()
    assert {(event.channel, type(event.method)) for event in client.history[heard:]} == {
        (1, spec.Basic.Ack), (1, spec.Exchange.DeclareOk)}
    assert direct.bodies(queue) == [name.encode() for name in names]


def test_a_dropped_copy_arrives_whole(start_proxy, connect, direct, queue, audit):
    proxy = start_proxy(audit_exchange=audit[0])
    client = connect(proxy)
    direct.bind(queue, "amq.direct", queue)
    large = bytes(range(256)) * 1000
    for body, headers in [(b"first", None), (large, {"n": 2}), (b"", None)]:
        client.publish_confirmed(queue, body, exchange="amq.direct", message_id="a",
                                 headers=headers, content_type="text/plain")
    copies = direct.drain(audit[1], at_least=2)
    assert [copy.body for copy in copies] == [large, b""]
    assert [copy.properties.headers for copy in copies] == [
        {"n": 2, "x-dedup-exchange": "amq.direct"}, {"x-dedup-exchange": "amq.direct"}]
    assert {(copy.method.routing_key, copy.properties.message_id, copy.properties.content_type)
            for copy in copies} == {(queue, "a", "text/plain")}
    assert direct.bodies(queue) == [b"first"]
    assert proxy.metric("audited_total") == 2


def test_copies_that_waited_are_audited_too(start_proxy, connect, direct, queue, audit):
    assert_undisturbed(connect(start_proxy(audit_exchange=audit[0])), direct, queue)
    assert direct.bodies(audit[1], at_least=20) == [b"copy"] * 20


def test_a_missing_exchange_is_logged_and_used_once_it_exists(start_proxy, connect, direct, queue):
    name = unique("audit")
    proxy = start_proxy(audit_exchange=name)
    client = connect(proxy)
    assert_undisturbed(client, direct, queue)
    proxy.wait_for_log(f"audit exchange: NOT_FOUND.*{name}")
    assert proxy.metric("audit_failures_total") > 0
    assert_undisturbed(client, direct, queue)

    copies = direct.queue()
    direct.bind(copies, direct.exchange("fanout", name=name))
    wait_until(lambda: client.publish_confirmed(queue, message_id="a") and direct.depth(copies))
    client.close()


def test_an_exchange_that_refuses_publishes(start_proxy, connect, direct, queue):
    proxy = start_proxy(audit_exchange="amq.rabbitmq.trace")
    client = connect(proxy)
    assert_undisturbed(client, direct, queue)
    proxy.wait_for_log("audit exchange: ACCESS_REFUSED")
    assert_undisturbed(client, direct, queue)


@pytest.mark.parametrize("full_queue", [False, True])
def test_an_audit_copy_that_no_queue_takes(start_proxy, connect, direct, queue, full_queue):
    exchange = direct.exchange("fanout")
    if full_queue:
        limit = {"x-max-length": 1, "x-overflow": "reject-publish"}
        direct.bind(direct.queue(arguments=limit), exchange)
    assert_undisturbed(connect(start_proxy(audit_exchange=exchange)), direct, queue)


def test_a_body_too_large_to_audit_is_dropped_all_the_same(start_proxy, connect, direct, queue,
                                                           audit):
    proxy = start_proxy(audit_exchange=audit[0])
    client = connect(proxy)
    for body in (b"first", b"x" * (2**20 + 1), b"small"):
        assert client.publish_confirmed(queue, body, message_id="a") == "ack"
    assert direct.bodies(audit[1], at_least=1) == [b"small"]
    assert direct.bodies(queue) == [b"first"]
    assert proxy.metric("audit_failures_total") == 1


def test_cc_does_not_carry_a_copy_back_to_the_application(start_proxy, connect, direct, queue,
                                                          audit):
    client = connect(start_proxy(audit_exchange=audit[0]))
    for body in (b"first", b"copy"):
        client.publish_confirmed("nowhere", body, message_id="a", headers={"CC": [queue]})
    assert direct.bodies(audit[1], at_least=1) == [b"copy"]
    assert direct.bodies(queue) == [b"first"]


def test_the_client_may_open_the_channel_that_auditing_uses(broker, start_link, start_proxy,
                                                            connect, direct, queue, audit):
    link = start_link(broker.port)
    client = connect(start_proxy(upstream=link.url, audit_exchange=audit[0]))
    assert_undisturbed(client, direct, queue)
    direct.wait_for_depth(audit[1], 20)
    highest = client.received(spec.Connection.Tune)[0].method.channel_max
    assert len(link.last.up.methods(spec.Channel.Open)) == 2
    for channel in (2, highest):
        client.open_channel(channel, confirm=True)
        assert client.publish_confirmed(queue, b"", channel, message_id=str(channel)) == "ack"
    assert len(direct.bodies(queue)) == 2
    assert_undisturbed(client, direct, queue)
    client.close()


def test_auditing_stops_once_its_channel_is_over_the_users_limit(broker, start_proxy, connect,
                                                                 direct, queue, audit):
    user = unique("limited")
    broker.ctl("add_user", user, user)
    broker.ctl("set_permissions", user, ".*", ".*", ".*")
    proxy = start_proxy(audit_exchange=audit[0])
    client = connect(proxy, user=user)
    # Set second, as the broker counts a user's channels in the background.
    broker.ctl("set_user_limits", user, '{"max-channels": 1}')
    client.publish_confirmed(queue, b"first", message_id="a")
    client.publish(queue, b"copy", message_id="a")
    assert client.expect(spec.Connection.Close).method.reply_code == 530
    proxy.wait_for_log("audit exchange: .*number of channels")
    assert direct.bodies(queue) == [b"first"]

    broker.ctl("clear_user_limits", user, "all")
    assert_undisturbed(connect(proxy, user=user), direct, queue)
    assert proxy.metric("audit_failures_total") == 21
    assert direct.bodies(audit[1]) == []

    proxy.signal(signal.SIGHUP)
    proxy.wait_for_log("reload")
    assert_undisturbed(connect(proxy, user=user), direct, queue)
    direct.wait_for_depth(audit[1], 20)
