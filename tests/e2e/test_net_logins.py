"""The proxy must not lend its own address or certificate to a remote client."""

import socket
import struct

import pytest
from pika import data, spec

from harness import frames
from harness.system import HOST, PATIENCE
from net_harness.namespace import REMOTE_V4, REMOTE_V6, Namespace
from net_harness.sockets import client_tls, complaints, dial, read_to_end

ACCESS_REFUSED = 403
AMQP_1_0, AMQP_1_0_SASL = b"AMQP\x00\x01\x00\x00", b"AMQP\x03\x01\x00\x00"
OPEN = b"\x00\x00\x00\x11\x02\x00\x00\x00\x00\x53\x10\xc0\x04\x01\xa1\x01c"


@pytest.fixture
def network(cleanup):
    return Namespace(cleanup)


@pytest.fixture
def local_broker(network, broker):
    return network.expose(broker.port)


@pytest.fixture
def proxy(network, local_broker):
    return network.start_proxy(f"amqp://{HOST}")


def amqplain(user):
    pieces = []
    data.encode_table(pieces, {"LOGIN": user, "PASSWORD": user})
    return b"".join(pieces)[4:]


def try_login(client, mechanism, response):
    """The server's answer: connection.tune, or connection.close."""
    client.send_bytes(frames.PROTOCOL_HEADER)
    client.expect(spec.Connection.Start)
    properties = {"capabilities": {"authentication_failure_close": True}}
    return client.call(spec.Connection.StartOk(properties, mechanism, response),
                       (spec.Connection.Tune, spec.Connection.Close), channel=0).method


@pytest.mark.parametrize("address", [REMOTE_V4, REMOTE_V6])
def test_a_remote_client_can_log_in_as_anyone_but_guest(network, proxy, local_broker, cleanup,
                                                        address):
    remote = network.entrance(address, proxy.port)
    attempts = [("PLAIN", b"\0guest\0guest"), ("PLAIN", b"alice\0guest\0guest"),
                ("AMQPLAIN", amqplain("guest")), ("ANONYMOUS", b"")]
    for mechanism, response in attempts:
        assert try_login(dial(cleanup, remote), mechanism, response).reply_code == ACCESS_REFUSED
        assert local_broker.pipes[-1].up.methods(spec.Connection.StartOk) == []
    assert proxy.metric("faults_total", cause="login_refused") == len(attempts)
    assert [address in line for line in complaints(proxy)] == [True] * len(attempts)

    for mechanism, response in (("PLAIN", b"\0alice\0alice"), ("AMQPLAIN", amqplain("alice"))):
        answer = try_login(dial(cleanup, remote), mechanism, response)
        assert isinstance(answer, spec.Connection.Tune)


@pytest.mark.parametrize("address", [HOST, "127.0.0.2", "::1"])
def test_a_local_client_can_be_guest(network, proxy, connect, address):
    connect(network.entrance(address, proxy.port))
    assert complaints(proxy) == []


@pytest.mark.parametrize("written, address", [("[::1]", "::1"), (f"[::ffff:{HOST}]", HOST),
                                              ("0.0.0.0", HOST), ("rabbit", "127.0.1.1")])
def test_the_upstream_is_judged_by_its_address(network, broker, cleanup, written, address):
    network.dns.records["rabbit"] = [address]
    network.expose(broker.port, address)
    remote = network.entrance(REMOTE_V4, network.start_proxy(f"amqp://{written}").port)
    answer = try_login(dial(cleanup, remote), "PLAIN", b"\0guest\0guest")
    assert answer.reply_code == ACCESS_REFUSED


def test_a_remote_broker_judges_guest_itself(network, broker, connect):
    remote_broker = network.expose(broker.port, REMOTE_V4)
    proxy = network.start_proxy(f"amqp://{REMOTE_V4}")
    connect(network.entrance(REMOTE_V4, proxy.port))
    assert len(remote_broker.pipes[0].up.methods(spec.Connection.StartOk)) == 1


def sasl_init(mechanism, response):
    fields = bytes([0xa3, len(mechanism)]) + mechanism + bytes([0xa0, len(response)]) + response
    body = b"\x00\x53\x41" + bytes([0xc0, len(fields) + 1, 2]) + fields
    return struct.pack(">IBBH", 8 + len(body), 2, 1, 0) + body


@pytest.mark.parametrize("address, opening, passes", [
    (REMOTE_V4, AMQP_1_0_SASL + sasl_init(b"PLAIN", b"\0alice\0alice"), True),
    (REMOTE_V4, AMQP_1_0_SASL + sasl_init(b"PLAIN", b"\0guest\0guest"), False),
    (REMOTE_V4, AMQP_1_0_SASL + sasl_init(b"ANONYMOUS", b""), False),
    (REMOTE_V4, AMQP_1_0 + OPEN, False),  # with no SASL, RabbitMQ 3 logs the client in as guest
    (HOST, AMQP_1_0_SASL + sasl_init(b"ANONYMOUS", b""), True),
    (HOST, AMQP_1_0 + OPEN, True),
], ids=["alice", "guest", "anonymous", "no-sasl", "local-anonymous", "local-no-sasl"])
def test_amqp_1_0_is_guarded_too(network, address, opening, passes):
    # A bare socket stands for the broker, since what counts is which bytes get that far.
    with network.socket(socket.AF_INET) as listener:
        listener.bind((HOST, 5672))
        listener.listen()
        proxy = network.start_proxy(f"amqp://{HOST}")
        entrance = network.entrance(address, proxy.port)
        with socket.create_connection((HOST, entrance.port), PATIENCE) as client:
            client.sendall(opening)
            listener.settimeout(PATIENCE)
            with listener.accept()[0] as upstream:
                upstream.settimeout(PATIENCE)
                if passes:
                    client.shutdown(socket.SHUT_WR)
                forwarded = read_to_end(upstream)
    assert forwarded == (opening if passes else opening[:len(AMQP_1_0)])
    assert proxy.metric("faults_total", cause="login_refused") == (not passes)


@pytest.mark.parametrize("address, listener, admitted", [
    (HOST, "plain", True), (REMOTE_V4, "plain", False), (REMOTE_V4, "tls", False),
    (REMOTE_V4, "verifying", True)])
def test_the_proxys_certificate_is_only_for_local_or_verified_clients(
        network, broker, cleanup, tmp_path, address, listener, admitted):
    network.dns.records["localhost"] = [REMOTE_V6]
    network.expose(broker.tls_port, REMOTE_V6, 5671)
    options, tls = {}, None
    if listener != "plain":
        options["tls_cert"], options["tls_key"] = broker.authority.issue("proxy", folder=tmp_path)
        tls = client_tls(broker.authority, broker.authority.issue("application", folder=tmp_path))
    if listener == "verifying":
        options["tls_client_ca"] = broker.authority.cert
    proxy = network.start_proxy("amqps://localhost", upstream_ca=broker.authority.cert,
                                upstream_cert=broker.client_identity.cert,
                                upstream_key=broker.client_identity.key, **options)
    entrance = network.entrance(address, proxy.port)

    answer = try_login(dial(cleanup, entrance, tls), "EXTERNAL", b"")
    assert isinstance(answer, spec.Connection.Tune) == admitted
    assert proxy.metric("faults_total", cause="login_refused") == (not admitted)
    dial(cleanup, entrance, tls).login("alice")
