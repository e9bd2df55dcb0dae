"""TLS on the listener and to the broker."""

import contextlib
import random
import shutil
import ssl
import subprocess

import pika
import pytest
from pika import spec

from harness import frames
from harness.certificates import Authority
from harness.system import HOST
from net_harness.sockets import Unattended, answer_to, client_tls, complaints, dial, server_tls


@pytest.fixture
def authority(tmp_path):
    """Not the broker's."""
    return Authority(tmp_path / "authority")


@pytest.fixture
def listener_tls(authority):
    identity = authority.issue("proxy")
    return {"tls_cert": identity.cert, "tls_key": identity.key}


@pytest.fixture
def upstream_tls(broker):
    return {"upstream": broker.tls_url, "upstream_ca": broker.authority.cert}


def common_name(connected):
    return connected.getpeercert()["subject"][0][0][1]


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_duplicates_are_dropped_with_tls_on_both_sides(start_proxy, authority, listener_tls,
                                                       upstream_tls, direct, queue, version):
    proxy = start_proxy(**listener_tls, **upstream_tls)
    context = client_tls(authority)
    context.minimum_version = context.maximum_version = version
    address = pika.ConnectionParameters(HOST, proxy.port,
                                        ssl_options=pika.SSLOptions(context, "localhost"))
    with pika.BlockingConnection(address) as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        for number in range(10):
            channel.basic_publish("", queue, b"%d" % number, pika.BasicProperties(message_id="a"))
    assert direct.bodies(queue) == [b"0"]
    assert complaints(proxy) == []


def test_messages_survive_backpressure_in_both_directions(start_proxy, authority, listener_tls,
                                                          upstream_tls, queue, cleanup):
    proxy = start_proxy(**listener_tls, **upstream_tls)
    client = dial(cleanup, proxy, client_tls(authority)).login().open_channel(confirm=True)
    chance = random.Random(1)
    bodies = [chance.randbytes(chance.randrange(1 << chance.randrange(22))) for _ in range(300)]
    assert sum(map(len, bodies)) > 20e6  # more than the socket buffers on the way can hold
    client.call(spec.Basic.Consume(queue=queue, no_ack=True))
    for number, body in enumerate(bodies):
        client.publish(queue, body, message_id=str(number))
    assert set(client.outcomes()) == {"ack"}
    for body in bodies:
        assert client.expect(spec.Basic.Deliver).body == body


def test_tls_before_1_2_is_refused_whatever_the_system_allows(start_proxy, listener_tls, tmp_path):
    (tmp_path / "lax.cnf").write_text(
        "openssl_conf = a\n[a]\nssl_conf = b\n[b]\nsystem_default = c\n"
        "[c]\nMinProtocol = TLSv1\nCipherString = DEFAULT:@SECLEVEL=0\n")
    lax = {"OPENSSL_CONF": str(tmp_path / "lax.cnf")}
    proxy = start_proxy(**listener_tls, env=lax)
    result = subprocess.run(["/usr/bin/openssl", "s_client", "-tls1_1", f"{HOST}:{proxy.port}"],
                            env=lax, input=b"", capture_output=True, timeout=30)
    assert b"alert protocol version" in result.stderr
    proxy.wait_for_log("unsupported protocol")


def test_a_client_ca_admits_only_its_own_certificates(broker, start_link, start_proxy, authority,
                                                      listener_tls, cleanup):
    link = start_link(broker.port)
    proxy = start_proxy(**listener_tls, tls_client_ca=authority.cert, upstream=link.url)
    for identity in (None, broker.client_identity):
        with pytest.raises((ssl.SSLError, ConnectionError, EOFError)):
            dial(cleanup, proxy, client_tls(authority, identity)).login()
    proxy.wait_for_metric("tls_failures_total", 2)
    assert ["--tls-client-ca" in line for line in complaints(proxy)] == [True, True]
    assert link.pipes == []
    dial(cleanup, proxy, client_tls(authority, authority.issue("application"))).login()


def test_the_broker_may_be_named_by_address_and_trusted_by_the_system(broker, start_proxy, connect):
    connect(start_proxy(upstream=f"amqps://{HOST}:{broker.tls_port}",
                        env={"SSL_CERT_FILE": broker.authority.cert}))


def test_a_broker_from_an_unknown_authority_is_refused(broker, start_proxy, authority):
    for ca in (authority.cert, None):
        proxy = start_proxy(upstream=broker.tls_url, upstream_ca=ca)
        assert answer_to(proxy) == b""
        proxy.wait_for_log("failed verification.*--upstream-ca")
        assert proxy.metric("tls_failures_total") == 1


@pytest.mark.parametrize("host, names, accepted", [
    ("localhost", "DNS:localhost", True), ("localhost", "DNS:other,IP:127.0.0.1", False),
    (HOST, "IP:127.0.0.1", True), (HOST, "DNS:localhost,IP:127.0.0.2", False)])
def test_the_brokers_name_is_verified_and_sent_as_sni(start_proxy, authority, cleanup, host, names,
                                                      accepted):
    server = Unattended(cleanup)
    proxy = start_proxy(upstream=f"amqps://{host}:{server.port}", upstream_ca=authority.cert)
    context, asked_for = server_tls(authority.issue("rabbit", names)), []
    context.sni_callback = lambda _socket, name, _context: asked_for.append(name)
    dial(cleanup, proxy).send_bytes(frames.PROTOCOL_HEADER)
    with contextlib.nullcontext() if accepted else pytest.raises(OSError):
        with context.wrap_socket(server.accept(), server_side=True) as upstream:
            assert upstream.recv(100) == frames.PROTOCOL_HEADER
    assert asked_for == [None if host == HOST else host]
    if not accepted:
        proxy.wait_for_log("mismatch; in --upstream, use a name")


def test_a_failed_or_stalled_handshake_leads_to_the_next_upstream(broker, start_proxy, connect,
                                                                  cleanup):
    upstreams = [f"amqps://{HOST}:{port}"
                 for port in (Unattended(cleanup).port, broker.port, broker.tls_port)]
    proxy = start_proxy(upstream=upstreams, upstream_ca=broker.authority.cert, connect_timeout="3s")
    connect(proxy)
    assert proxy.metric("tls_failures_total") == 2


def test_a_broker_that_wants_a_certificate_is_explained(start_proxy, authority, cleanup):
    server = Unattended(cleanup)
    proxy = start_proxy(upstream=f"amqps://{HOST}:{server.port}", upstream_ca=authority.cert)
    context = server_tls(authority.issue("rabbit"))
    context.verify_mode = ssl.CERT_REQUIRED
    dial(cleanup, proxy).send_bytes(frames.PROTOCOL_HEADER)
    with pytest.raises(ssl.SSLError):
        context.wrap_socket(server.accept(), server_side=True)
    proxy.wait_for_log("certificate required.*--upstream-cert")


def test_plain_text_to_a_tls_listener_logs_what_to_change(start_proxy, listener_tls):
    proxy = start_proxy(**listener_tls)
    assert not answer_to(proxy).startswith(b"\x01")
    [line] = complaints(proxy)
    assert "plain text" in line and "amqps://" in line and "--tls-cert" in line


def test_tls_to_a_plain_listener_logs_what_to_change(proxy, authority, cleanup):
    with pytest.raises(OSError):
        dial(cleanup, proxy, client_tls(authority))
    [line] = complaints(proxy)
    assert "TLS" in line and "--tls-cert" in line


def test_the_wrong_scheme_for_the_brokers_port_logs_what_to_change(broker, start_proxy):
    for wrong, advice in ((f"amqp://{HOST}:{broker.tls_port}", "use amqps:// in --upstream"),
                          (f"amqps://{HOST}:{broker.port}", "use amqp:// in --upstream")):
        proxy = start_proxy(upstream=wrong)
        assert answer_to(proxy) == b""
        [line] = complaints(proxy)
        assert advice in line


def test_a_stalled_handshake_is_closed_in_time(start_proxy, listener_tls):
    proxy = start_proxy(**listener_tls, handshake_timeout="300ms")
    assert answer_to(proxy, b"\x16\x03\x01\x02\x00\x01") == b""


def test_unusable_files_are_named_at_start(start_proxy, authority, listener_tls, tmp_path):
    encrypted = tmp_path / "encrypted.key"
    subprocess.run(["/usr/bin/openssl", "pkey", "-in", listener_tls["tls_key"], "-aes128",
                    "-passout", "pass:secret", "-out", encrypted], check=True)
    for option, path in (("tls_key", authority.key), ("tls_key", encrypted),
                         ("tls_cert", authority.key), ("tls_client_ca", tmp_path / "missing")):
        with pytest.raises(AssertionError, match=f"{option.replace('_', '-')}.*{path.name}"):
            start_proxy(**listener_tls | {option: path})


def test_a_kubernetes_secret_is_renewed_without_a_restart(start_proxy, authority, cleanup, queue,
                                                          tmp_path):
    def project(name):
        (tmp_path / name).mkdir()
        for source, target in zip(authority.issue(name), ("tls.crt", "tls.key")):
            shutil.copy(source, tmp_path / name / target)
        (tmp_path / "..data_tmp").symlink_to(name)
        (tmp_path / "..data_tmp").rename(tmp_path / "..data")

    project("old")
    for name in ("tls.crt", "tls.key"):
        (tmp_path / name).symlink_to(f"..data/{name}")
    proxy = start_proxy(tls_cert=tmp_path / "tls.crt", tls_key=tmp_path / "tls.key")
    before = dial(cleanup, proxy, client_tls(authority)).login().open_channel(confirm=True)
    project("new")
    shutil.rmtree(tmp_path / "old")
    after = dial(cleanup, proxy, client_tls(authority)).login()
    assert [common_name(before.socket), common_name(after.socket)] == ["old", "new"]
    assert before.publish_confirmed(queue, message_id="a") == "ack"


def test_a_half_written_pair_keeps_the_old_one(start_proxy, authority, listener_tls, cleanup):
    proxy = start_proxy(**listener_tls)
    cert, key = (path.read_bytes() for path in authority.issue("renewed"))

    def served_after_writing(option, content):
        listener_tls[option].write_bytes(content)
        [name] = {common_name(dial(cleanup, proxy, client_tls(authority)).socket) for _ in range(2)}
        return name

    assert served_after_writing("tls_cert", cert[:200]) == "proxy"
    assert served_after_writing("tls_cert", cert) == "proxy"
    assert served_after_writing("tls_key", b"") == "proxy"
    assert served_after_writing("tls_key", key) == "renewed"
    assert ["keeping the previous" in line for line in complaints(proxy)] == [True] * 3


def test_renewed_upstream_files_decide_the_trust_and_the_login(broker, start_proxy, authority,
                                                               cleanup, tmp_path):
    files = {"upstream_ca": tmp_path / "ca", "upstream_cert": tmp_path / "cert",
             "upstream_key": tmp_path / "key"}

    def install(ca, user):
        for source, target in zip((ca, *broker.authority.issue(user, folder=tmp_path)),
                                  files.values()):
            shutil.copy(source, target)

    install(authority.cert, "alice")
    proxy = start_proxy(upstream=broker.tls_url, **files)
    assert answer_to(proxy) == b""
    for user in ("alice", "bob"):
        install(broker.authority.cert, user)
        client = dial(cleanup, proxy).login(mechanism="EXTERNAL").open_channel(confirm=True)
        # The broker closes the channel unless user_id is who logged in.
        assert client.publish_confirmed("nowhere", user_id=user) == "ack"
    assert proxy.log.count("loaded the renewed TLS files") == 2
