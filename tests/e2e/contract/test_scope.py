"""What must match besides the id."""

import pytest
from pika import spec

from harness.system import unique

PARTS = ["user", "vhost", "exchange", "routing-key"]


@pytest.mark.parametrize("left_out", [None, *PARTS])
def test_each_part_of_the_scope_tells_messages_apart_unless_it_is_left_out(
        left_out, start_proxy, connect, direct, direct_other):
    scope = ",".join(part for part in PARTS if part != left_out) if left_out else None
    proxy = start_proxy(scope=scope)
    queue, exchange, second_exchange = unique(), unique(), unique()
    for vhost in (direct, direct_other):
        vhost.queue(name=queue)
        for name in (exchange, second_exchange):
            vhost.bind(queue, vhost.exchange("fanout", name=name))

    def publish(body, user="alice", vhost="/", to=exchange, key="key"):
        client = connect(proxy, user=user, vhost=vhost)
        assert client.publish_confirmed(key, body, exchange=to, message_id="a") == "ack"
    for _ in range(2):
        publish(b"first")
        publish(b"user", user="bob")
        publish(b"vhost", vhost="other")
        publish(b"exchange", to=second_exchange)
        publish(b"routing-key", key="other key")
    arrived = [body.decode() for body in direct.bodies(queue) + direct_other.bodies(queue)]
    assert sorted(arrived) == sorted({"first", *PARTS} - {left_out})


def test_a_user_is_the_same_under_either_password_mechanism(proxy, connect, direct, queue):
    for user, mechanism in [("alice", "AMQPLAIN"), ("bob", "AMQPLAIN"), ("alice", "PLAIN")]:
        client = connect(proxy, user=user, mechanism=mechanism)
        client.publish_confirmed(queue, user.encode(), message_id="a")
    assert direct.bodies(queue) == [b"alice", b"bob"]


def test_parts_do_not_run_into_each_other(proxy, connect, direct, queue):
    name = unique()
    routes = [(name, "ab", "c"), (name, "a", "bc"), (name + "a", "b", "c")]
    for exchange in (name, name + "a"):
        direct.bind(queue, direct.exchange("fanout", name=exchange))
    client = connect(proxy)
    for exchange, key, message_id in routes:
        client.publish_confirmed(key, exchange=exchange, message_id=message_id)
    assert direct.depth(queue) == len(routes)


def test_cc_and_bcc_are_part_of_the_routing_key(proxy, connect, direct, queue):
    second, third = direct.queue(), direct.queue()
    variants = [{}, {"CC": [second]}, {"CC": [third]}, {"CC": [second, third]},
                {"BCC": [second]}, {"BCC": [third]}, {"CC": [second], "BCC": [third]}]
    client = connect(proxy)
    for attempt in range(2):
        for headers in variants:
            client.publish_confirmed(queue, message_id="a", headers={**headers, "try": attempt})
    assert [direct.depth(name) for name in (queue, second, third)] == [7, 4, 4]


def publish_to_two_regions_twice(client, direct, exchange):
    """Returns the depth of each region's queue."""
    queues = {}
    for region in (unique("east"), unique("west")):
        queues[region] = direct.queue()
        direct.bind(queues[region], exchange, arguments={"region": region})
    for region in list(queues) * 2:
        client.publish_confirmed("", exchange=exchange, message_id="a", headers={"region": region})
    return [direct.depth(name) for name in queues.values()]


@pytest.mark.parametrize("exchange", ["amq.headers", "amq.match"])
def test_headers_count_on_a_built_in_headers_exchange(exchange, proxy, connect, direct):
    assert publish_to_two_regions_twice(connect(proxy), direct, exchange) == [1, 1]


@pytest.mark.parametrize("nowait", [False, True])
def test_headers_count_on_one_that_any_connection_declared(nowait, proxy, connect, direct):
    exchange = direct.exchange("headers")
    declarer = connect(proxy)
    declarer.send(spec.Exchange.Declare(exchange=exchange, type="headers", durable=True,
                                        nowait=nowait))
    declarer.sync()
    declarer.close()
    assert publish_to_two_regions_twice(connect(proxy), direct, exchange) == [1, 1]


def test_a_declared_headers_exchange_is_remembered_across_a_restart(proxy, connect, direct):
    """An application that reconnects need not declare a durable exchange again."""
    exchange = direct.exchange("headers")
    connect(proxy).call(spec.Exchange.Declare(exchange=exchange, type="headers", durable=True))
    assert publish_to_two_regions_twice(connect(proxy.restart()), direct, exchange) == [1, 1]


def test_a_refused_declaration_does_not_change_what_an_exchange_is(proxy, connect, direct):
    exchange = direct.exchange("headers")
    client = connect(proxy)
    client.call(spec.Exchange.Declare(exchange=exchange, type="headers", durable=True))
    client.call(spec.Exchange.Declare(exchange=exchange, type="direct", passive=True))
    client.call(spec.Exchange.Declare(exchange=exchange, type="direct"), spec.Channel.Close)
    assert publish_to_two_regions_twice(connect(proxy), direct, exchange) == [1, 1]


def test_the_headers_scope_covers_one_that_was_declared_elsewhere(start_proxy, connect, direct):
    client = connect(start_proxy(scope="user,vhost,exchange,routing-key,headers"))
    assert publish_to_two_regions_twice(client, direct, direct.exchange("headers")) == [1, 1]
