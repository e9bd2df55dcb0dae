"""amqp-dedup check names the step that fails."""

import socket

import pytest

from harness.certificates import Authority
from harness.proxy import flags, run
from harness.system import HOST, free_port, unique


@pytest.fixture
def check(tmp_path):
    """Returns the lines that report a failure."""
    def run_check(upstream, **options):
        result = run("check", *flags({"store": tmp_path / "store", "upstream": upstream} | options))
        failures = [line for line in result.stdout.splitlines() if line.startswith("FAIL")]
        assert result.returncode == bool(failures), result.stdout + result.stderr
        assert "hunter2" not in result.stdout + result.stderr
        assert not (tmp_path / "store").exists()
        return "\n".join(failures)
    return run_check


def test_a_good_set_up_passes(check, broker, redis):
    identity = broker.client_identity
    assert not check([broker.url, f"amqp://alice:alice@{HOST}:{broker.port}/other", broker.tls_url,
                      f"amqps://bob:bob@{HOST}:{broker.tls_port}"],
                     upstream_ca=broker.authority.cert, upstream_cert=identity.cert,
                     upstream_key=identity.key, tls_cert=identity.cert, tls_key=identity.key,
                     audit_exchange="amq.fanout", shared_store=redis.url,
                     shared_store_timeout="10s")


def test_a_bad_setting_exits_2(broker):
    assert run("check", "--upstream", broker.url, "--window", "5").returncode == 2


def test_dns(check):
    # A label this long can't be put in a query, so none is sent.
    assert "DNS: can't resolve" in check(f"amqp://{'a' * 70}.invalid")


def test_every_upstream_is_tried(check, broker):
    port = free_port()
    assert check([f"amqp://{HOST}:{port}", broker.url]) == (
        f"FAIL  broker {HOST}:{port}: can't connect: refused or unreachable")


@pytest.mark.parametrize("prefix", ["amqp://", "amqp://u:hunter2@", "amqps://"])
def test_a_server_that_says_nothing(check, prefix):
    with socket.create_server((HOST, 0)) as silent:
        assert check(f"{prefix}{HOST}:{silent.getsockname()[1]}", connect_timeout="200ms")


def test_login_and_vhost(check, broker):
    address = f"{HOST}:{broker.port}"
    assert "login: the broker says: ACCESS_REFUSED" in check(f"amqp://alice:hunter2@{address}")
    assert "vhost: the broker says: NOT_ALLOWED" in check(f"amqp://alice:alice@{address}/nowhere")
    assert "can't find the audit exchange" in check(f"amqp://alice:alice@{address}",
                                                    audit_exchange=unique())


def test_tls(check, broker, tmp_path):
    stranger = Authority(tmp_path / "stranger")
    assert "TLS: " in check(broker.tls_url, upstream_ca=stranger.cert)
    assert "missing.pem" in check(broker.tls_url, upstream_ca=tmp_path / "missing.pem")
    assert "use amqp://" in check(f"amqps://{HOST}:{broker.port}", upstream_ca=stranger.cert)
    assert "amqps:// (TLS)" in check(f"amqp://{HOST}:{broker.tls_port}")
    assert "--tls-key" in check(broker.url, tls_cert=stranger.cert, tls_key=broker.authority.key)


def test_a_certificate_for_another_name(check, broker, start_proxy, tmp_path):
    identity = broker.authority.issue("elsewhere", "DNS:elsewhere.invalid", tmp_path)
    server = start_proxy(tls_cert=identity.cert, tls_key=identity.key)
    assert "TLS: hostname mismatch" in check(f"amqps://localhost:{server.port}",
                                             upstream_ca=broker.authority.cert)


@pytest.mark.parametrize("scheme, then", [("amqp", b"AMQP"), ("amqps", b"\x16\x03")])
def test_the_proxy_protocol_header_comes_first(check, scheme, then):
    with socket.create_server((HOST, 0)) as server:
        port = server.getsockname()[1]
        check(f"{scheme}://{HOST}:{port}", proxy_protocol="v1", connect_timeout="200ms")
        link, (_, client_port) = server.accept()
        with link:
            header = f"PROXY TCP4 {HOST} {HOST} {client_port} {port}\r\n".encode()
            assert link.recv(4096).startswith(header + then)


def test_the_stores(check, broker, start_redis, tmp_path):
    (tmp_path / "file").touch()
    assert "store: can't write in" in check(broker.url, store=tmp_path / "file/store")
    redis = start_redis(config="requirepass secret")
    assert "WRONGPASS" in check(broker.url, shared_store=f"redis://:hunter2@{HOST}:{redis.port}",
                                shared_store_timeout="10s")
    assert "shared store" in check(broker.url, shared_store=f"redis://{HOST}:{free_port()}")
