"""Reaching a broker: failover, timeouts, the PROXY protocol, and not reaching oneself."""

import signal
import socket

import pytest
from pika import spec

from harness import frames
from harness.proxy import run
from net_harness.sockets import (Unattended, answer_to, black_hole, client_tls, complaints, dial,
                                 read_to_end, sockets_to)
from harness.system import HOST, free_port, wait_until


def test_a_refusing_upstream_is_passed_over_and_remembered(broker, start_proxy, connect, queue):
    dead = f"{HOST}:{free_port()}"
    proxy = start_proxy(upstream=[f"amqp://{dead}", broker.url])
    for _ in range(3):
        assert connect(proxy).publish_confirmed(queue, message_id="a") == "ack"
    assert proxy.metric("upstream_failures_total") == 1
    [line] = complaints(proxy)
    assert dead in line and "Connection refused" in line


def test_an_unreachable_upstream_costs_one_timeout(broker, start_proxy, connect, cleanup):
    proxy = start_proxy(upstream=[black_hole(cleanup).url, broker.url], connect_timeout="1s")
    connect(proxy)
    connect(proxy)
    [line] = complaints(proxy)
    assert "--connect-timeout" in line


def test_the_first_upstream_is_preferred_until_it_dies(broker, start_link, start_proxy, connect,
                                                       direct, queue):
    first, second = start_link(broker.port), start_link(broker.port)
    proxy = start_proxy(upstream=[first.url, second.url])
    clients = [connect(proxy), connect(proxy)]
    assert (len(first.pipes), len(second.pipes)) == (2, 0)
    assert clients[0].publish_confirmed(queue, b"one", message_id="a") == "ack"
    first.close()
    for client in clients:
        client.wait_for_end()
    assert connect(proxy).publish_confirmed(queue, b"two", message_id="a") == "ack"
    assert len(second.pipes) == 1
    assert direct.bodies(queue) == [b"one"]


def test_with_no_broker_the_client_is_closed_and_a_return_is_noticed_at_once(start_proxy, cleanup):
    port = free_port()
    proxy = start_proxy(upstream=f"amqp://{HOST}:{port}", handshake_timeout="5m")
    assert answer_to(proxy) == b""
    assert proxy.get("/readyz")[0] == 200
    with socket.create_server((HOST, port)) as returned:
        returned.settimeout(30)
        dial(cleanup, proxy).send_bytes(frames.PROTOCOL_HEADER)
        with returned.accept()[0] as upstream:
            assert upstream.recv(100) == frames.PROTOCOL_HEADER


def test_an_upstream_that_accepts_and_closes_is_tried_last(broker, start_link, start_proxy,
                                                           connect):
    balancer_with_no_backend = start_link(free_port())
    proxy = start_proxy(upstream=[balancer_with_no_backend.url, broker.url])
    assert answer_to(proxy) == b""
    connect(proxy)
    [line] = complaints(proxy)
    assert "closed without answering" in line


def test_an_upstream_that_hangs_is_tried_last(broker, start_proxy, connect, cleanup):
    proxy = start_proxy(upstream=[Unattended(cleanup).url, broker.url], connect_timeout="1s",
                        handshake_timeout="3s")
    answer_to(proxy)
    proxy.wait_for_log("never answered")
    connect(proxy)


def test_a_client_may_leave_while_its_broker_is_being_dialled(start_proxy, cleanup):
    hole = black_hole(cleanup)
    proxy = start_proxy(upstream=hole.url, connect_timeout="1s")
    client = dial(cleanup, proxy)
    client.send_bytes(frames.PROTOCOL_HEADER)
    proxy.wait_for_metric("connections", 1)
    client.abort()
    proxy.wait_for_metric("connections", 0)
    assert sockets_to(proxy, hole.port) == []


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
def test_a_probe_costs_no_log_line_and_no_upstream(broker, start_link, start_proxy, cleanup,
                                                   tmp_path, tls):
    link = start_link(broker.port)
    identity = broker.authority.issue("proxy", folder=tmp_path) if tls else (None, None)
    proxy = start_proxy(upstream=link.url, tls_cert=identity[0], tls_key=identity[1])
    context = client_tls(broker.authority) if tls else None
    log_before = proxy.log
    for reset in (0, 1):
        with socket.create_connection((HOST, proxy.port)) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, bytes([reset, *[0] * 7]))
    dial(cleanup, proxy, context).abort()
    dial(cleanup, proxy, context).login()
    wait_until(lambda: len(sockets_to(proxy, proxy.port)) == 1, "the probes to be closed")
    assert len(link.pipes) == 1
    assert proxy.log == log_before
    assert proxy.metric("connections_total") == 1
    assert proxy.metric("tls_failures_total") == 0


@pytest.mark.parametrize("host", [HOST, f"[::ffff:{HOST}]"])
def test_it_will_not_start_as_its_own_upstream(tmp_path, host):
    port = free_port()
    result = run("--listen", f"{HOST}:{port}", "--upstream", f"amqp://{host}:{port}",
                 "--metrics", f"{HOST}:{free_port()}", "--store", "store", cwd=tmp_path)
    assert result.returncode != 0
    assert "--upstream" in result.stderr and "itself" in result.stderr


def test_a_port_in_use_is_named(cleanup, tmp_path):
    taken = Unattended(cleanup)
    result = run("--listen", f"{HOST}:{taken.port}", "--upstream", f"amqp://{HOST}:{free_port()}",
                 "--metrics", f"{HOST}:{free_port()}", "--store", "store", cwd=tmp_path)
    assert result.returncode != 0
    assert f"{HOST}:{taken.port}: Address already in use" in result.stderr


def test_the_proxy_header_comes_once_before_the_clients_bytes(start_proxy, cleanup):
    server = Unattended(cleanup)
    proxy = start_proxy(upstream=server.url, proxy_protocol="v1")
    client = dial(cleanup, proxy)
    client.send_bytes(frames.PROTOCOL_HEADER)
    line = f"PROXY TCP4 {HOST} {HOST} {client.socket.getsockname()[1]} {proxy.port}\r\n"
    client.abort()
    assert read_to_end(server.accept()) == line.encode() + frames.PROTOCOL_HEADER


def test_the_broker_learns_the_clients_address_by_proxy_protocol(start_broker, start_proxy,
                                                                 connect):
    broker = start_broker(config="proxy_protocol = true")
    for version in ("v1", "v2"):
        for url, ca in ((broker.url, None), (broker.tls_url, broker.authority.cert)):
            proxy = start_proxy(upstream=url, upstream_ca=ca, proxy_protocol=version)
            client = connect(proxy, user="alice")
            name = f"{HOST}:{client.socket.getsockname()[1]} -> {HOST}:{proxy.port}"
            wait_until(lambda: name in broker.log, f"{name} in the broker's log")

    forgetful = start_proxy(upstream=broker.url)
    assert answer_to(forgetful) == b""
    forgetful.wait_for_log("--proxy-protocol")


def test_a_reload_spares_a_connection_that_is_being_set_up(broker, start_link, start_proxy, connect,
                                                           cleanup, tmp_path):
    old, new, config = start_link(broker.port), start_link(broker.port), tmp_path / "proxy.ini"
    config.write_text(f"upstream = {black_hole(cleanup).url}, {old.url}\n")
    proxy = start_proxy(upstream=None, config=config, connect_timeout="2s")
    early = dial(cleanup, proxy)
    early.send_bytes(frames.PROTOCOL_HEADER)
    proxy.wait_for_metric("connections", 1)
    config.write_text(f"upstream = {new.url}\n")
    proxy.signal(signal.SIGHUP)
    proxy.wait_for_log("reloaded")
    connect(proxy)
    early.expect(spec.Connection.Start)
    assert (len(old.pipes), len(new.pipes)) == (1, 1)
