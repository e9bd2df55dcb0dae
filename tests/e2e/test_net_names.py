"""Host names and IPv6, in a network of the test's own."""

import pytest

from harness import frames
from net_harness.namespace import REMOTE_V4, REMOTE_V6, Namespace
from net_harness.sockets import answer_to, complaints, dial
from harness.system import HOST, wait_until

POD_RESOLV_CONF = f"""\
search shop.svc.cluster.test svc.cluster.test cluster.test
nameserver {HOST}
options ndots:5
"""


@pytest.fixture
def pod(cleanup):
    return Namespace(cleanup, resolv_conf=POD_RESOLV_CONF)


@pytest.mark.parametrize("name", ["rabbit", "rabbit.shop", "rabbit.shop.svc.cluster.test",
                                  "rabbit.shop.svc.cluster.test."])
def test_a_service_is_found_through_the_search_domains(pod, broker, connect, name):
    pod.dns.records["rabbit.shop.svc.cluster.test"] = [REMOTE_V4]
    pod.dns.records["rabbit.cluster.test"] = ["127.0.0.9"]
    service = pod.expose(broker.port, REMOTE_V4)
    proxy = pod.start_proxy(f"amqp://{name}")
    connect(proxy)
    assert len(service.pipes) == 1
    assert complaints(proxy) == []


def test_each_connection_resolves_the_name_again(pod, broker, connect):
    nodes = {address: pod.expose(broker.port, address) for address in ("127.0.0.2", "127.0.0.3")}
    proxy = pod.start_proxy("amqp://rabbit")
    for address, node in nodes.items():
        pod.dns.records["rabbit.svc.cluster.test"] = [address]
        connect(proxy)
        assert len(node.pipes) == 1


def test_every_address_of_a_name_is_tried_and_the_dead_are_remembered(pod, broker, connect):
    pod.dns.records["rabbit.svc.cluster.test"] = ["127.0.0.2", "127.0.0.3", REMOTE_V6]
    alive = pod.expose(broker.port, REMOTE_V6)
    proxy = pod.start_proxy("amqp://rabbit")
    connect(proxy)
    connect(proxy)
    assert len(alive.pipes) == 2
    assert proxy.metric("upstream_failures_total") == 2


def test_an_unknown_name_is_logged_and_may_appear_later(pod, broker, connect):
    pod.expose(broker.port)
    proxy = pod.start_proxy("amqp://rabbit")
    assert answer_to(proxy) == b""
    proxy.wait_for_log("rabbit:5672 failed: can't resolve")
    pod.dns.records["rabbit.svc.cluster.test"] = [HOST]
    connect(proxy)


def test_a_silent_name_server_stalls_nobody_else(pod, broker, connect, queue, cleanup):
    pod.dns.records["rabbit.shop.svc.cluster.test"] = [HOST]
    pod.expose(broker.port)
    proxy = pod.start_proxy("amqp://rabbit", connect_timeout="1m", handshake_timeout="1m")
    established = connect(proxy)
    pod.dns.silent = True
    pod.dns.asked.clear()
    dial(cleanup, proxy).send_bytes(frames.PROTOCOL_HEADER)
    wait_until(lambda: pod.dns.asked, "a question")
    assert established.publish_confirmed(queue, message_id="a") == "ack"
    assert proxy.metric("upstream_failures_total") == 0
    proxy.stop()  # with the question still open


def test_a_silent_name_server_leads_to_the_next_upstream(pod, broker, connect):
    pod.dns.silent = True
    pod.expose(broker.port)
    proxy = pod.start_proxy(["amqp://rabbit", f"amqp://{HOST}"], connect_timeout="1s")
    connect(proxy)
    proxy.wait_for_log("can't resolve its name: no answer within --connect-timeout")


def test_the_hosts_file_needs_no_name_server(cleanup, broker, connect):
    network = Namespace(cleanup, hosts=f"{REMOTE_V4} other rabbit\n", resolv_conf="")
    network.expose(broker.port, REMOTE_V4)
    connect(network.start_proxy("amqp://Rabbit"))
    assert network.dns.asked == []


def test_a_listener_named_localhost_takes_both_families(cleanup, broker, connect):
    network = Namespace(cleanup, hosts=f"{HOST} localhost\n::1 localhost\n")
    network.expose(broker.port)
    proxy = network.start_proxy(f"amqp://{HOST}", listen="localhost")
    connect(proxy)
    connect(network.entrance("::1", proxy.port))


def test_ipv6_on_both_sides_with_tls_to_an_address(pod, broker, connect, direct, queue):
    pod.expose(broker.tls_port, "::1", 5671)
    proxy = pod.start_proxy("amqps://[::1]", listen=f"[{REMOTE_V6}]",
                            upstream_ca=broker.authority.cert)
    client = connect(pod.entrance(REMOTE_V6, proxy.port), user="alice")
    for body in (b"one", b"two"):
        assert client.publish_confirmed(queue, body, message_id="a") == "ack"
    assert direct.bodies(queue) == [b"one"]


@pytest.mark.parametrize("listen, address", [(HOST, HOST), ("0.0.0.0", REMOTE_V4),
                                             ("[::]", "127.0.0.2"), ("[::]", REMOTE_V6)])
def test_a_name_that_leads_back_to_the_proxy_is_refused(pod, listen, address):
    pod.dns.records["rabbit.svc.cluster.test"] = [address]
    proxy = pod.start_proxy("amqp://rabbit", listen=listen)
    proxy.restart(upstream=f"amqp://rabbit:{proxy.port}")
    assert answer_to(proxy) == b""
    proxy.wait_for_log("own listener")
    assert proxy.metric("connections_total") == 1


def test_a_broker_may_have_the_listeners_port_on_another_address(pod, broker, connect):
    proxy = pod.start_proxy("amqp://rabbit", listen=HOST)
    pod.expose(broker.port, REMOTE_V4, proxy.port)
    connect(proxy.restart(upstream=f"amqp://{REMOTE_V4}:{proxy.port}"))
