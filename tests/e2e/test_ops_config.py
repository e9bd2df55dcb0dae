"""Options, routes, reloading, id sources and the controls for one message."""

import hashlib
import json
import signal
import time

import pytest

from harness.proxy import run
from harness.system import unique, wait_until


@pytest.fixture
def config(tmp_path):
    return tmp_path / "amqp-dedup.ini"


def send(client, queue, *messages, **options):
    """Each message is a body and its properties."""
    for body, properties in messages:
        assert client.publish_confirmed(queue, body, **options, **properties) == "ack"


def send_twice(client, routing_key, **options):
    send(client, routing_key, (b"1", {}), (b"2", {}), **options)


def reload(proxy, config, text):
    config.write_text(text)
    before = proxy.log.count(" reload")
    proxy.signal(signal.SIGHUP)
    wait_until(lambda: proxy.log.count(" reload") > before, "the reload")


def test_help_and_version():
    assert "--window DURATION  (default 10m)" in run("--help").stdout
    assert run("--version").stdout.startswith("amqp-dedup 0.")


def test_a_bad_value_exits_2_and_names_its_source(config):
    config.write_text("mode = drop\nwindow = 600\n")
    for result, source in [(run("--window", "600"), "--window"),
                           (run(env={"AMQP_DEDUP_WINDOW": "600"}), "AMQP_DEDUP_WINDOW"),
                           (run("--config", config), f"{config}:2: window")]:
        assert result.returncode == 2
        assert f"{source} takes a duration with units (ms, s, m, h, d)" in result.stderr


def test_service_links_are_ignored_and_a_misspelt_variable_is_not(start_proxy):
    proxy = start_proxy(env={
        "AMQP_DEDUP_PORT": "tcp://127.0.0.1:1", "AMQP_DEDUP_PORT_5672_TCP_ADDR": "127.0.0.1",
        "AMQP_DEDUP_SERVICE_HOST": "127.0.0.1", "AMQP_DEDUP_METRICS_SERVICE_PORT": "1",
        "AMQP_DEDUP_MDOE": "observe", "AMQP_DEDUP_MAX_IDS": "5000"})
    warnings = [line for line in proxy.log.splitlines() if " warning " in line]
    assert len(warnings) == 1 and "AMQP_DEDUP_MDOE" in warnings[0]
    assert proxy.metric("max_ids") == 5000


def test_the_first_route_that_matches_decides(start_proxy, connect, direct, queue, config):
    exchange = direct.exchange("fanout")
    direct.bind(queue, exchange)
    config.write_text(f"""
        [route elsewhere]
        vhost = oth*
        mode = off
        [route prices]
        exchange = {exchange}
        routing-key = price.*
        mode = off
        [route watched]
        routing-key = *.eu
        mode = observe
        [route orders]
        routing-key = order.?
        id = correlation-id
        scope = exchange
        [route brief]
        routing-key = brief
        window = 50ms
        """)
    proxy = start_proxy(config=config)
    client = connect(proxy)

    def arrivals(*routing_keys, pause=0, **properties):
        for routing_key in routing_keys:
            send(client, routing_key, (b"", properties), exchange=exchange)
            time.sleep(pause)
        return len(direct.bodies(queue))

    assert arrivals("price.eu", "price.eu", message_id="a") == 2
    assert proxy.metric("forwarded_total", reason="off") == 2
    assert arrivals("stock.eu", "stock.eu", message_id="a") == 2
    assert proxy.metric("would_drop_total") == 1
    assert arrivals("order.1", "order.2", correlation_id="a") == 1
    assert arrivals("brief", "brief", pause=0.2, message_id="a") == 2
    assert arrivals("other", "other", pause=0.2, message_id="a") == 1

    send_twice(connect(proxy, vhost="other"), "nowhere", message_id="a")
    assert proxy.metric("forwarded_total", vhost="other", reason="off") == 2


def test_a_route_sets_the_republish_rule(start_proxy, connect, direct, config):
    strict, lenient = direct.queue(), direct.queue()
    config.write_text(f"[route strict]\nrouting-key = {strict}\nrepublish = drop\n")
    client = connect(start_proxy(config=config))
    for queue, left in [(strict, []), (lenient, [b"retry"])]:
        send(client, queue, (b"first", {"message_id": queue}))
        assert client.get(queue).body == b"first"
        send(client, queue, (b"retry", {"message_id": queue}))
        assert direct.bodies(queue) == left


def test_a_reload_applies_to_open_connections(start_proxy, connect, direct, queue, config):
    config.write_text("mode = observe\n")
    proxy = start_proxy(config=config)
    client = connect(proxy)
    send_twice(client, queue, message_id="a")
    reload(proxy, config, "mode = drop\nmax-ids = 7000\n")
    send(client, queue, (b"dropped", {"message_id": "a"}))
    assert proxy.metric("max_ids") == 7000

    reload(proxy, config, "window = 1ms\n")
    time.sleep(0.05)
    send(client, queue, (b"late", {"message_id": "a"}))
    assert direct.bodies(queue) == [b"1", b"2", b"late"]
    assert proxy.metric("connections_total") == 1
    assert "restart" not in proxy.log


def test_reloads_amid_unconfirmed_publishes_lose_nothing(start_proxy, connect, direct, queue,
                                                         config):
    files = ["id = header:a\n", "mode = off\n", "id = body\n", "[route r]\nttl-header = t\n"]
    config.write_text(files[-1])
    proxy = start_proxy(config=config)
    client = connect(proxy)
    bodies = []
    for text in files * 2:
        frames = []
        for _ in range(20):
            name = unique()
            bodies.append(name.encode())
            frames += client.prepare(queue, name.encode(), message_id=name, headers={"a": name})
        client.send_bytes(*frames[:-1])
        reload(proxy, config, text)
        client.send_bytes(frames[-1])
    assert set(client.outcomes()) == {"ack"}
    assert direct.bodies(queue) == bodies


@pytest.mark.parametrize("text, cause", [
    ("mode = off\nwindow = soon\n", "amqp-dedup.ini:2: window takes"),
    ("", "amqp-dedup.ini is now empty"),
    ("mode = off\ntls-cert = missing.pem\n", "missing.pem")])
def test_a_bad_file_leaves_the_old_settings(start_proxy, connect, direct, queue, config, text,
                                            cause):
    config.write_text("id = correlation-id\n")
    proxy = start_proxy(config=config)
    reload(proxy, config, text)
    assert cause in proxy.log
    assert proxy.metric("config_reload_failures_total") == 1
    send_twice(connect(proxy), queue, correlation_id="a")
    assert direct.bodies(queue) == [b"1"]


def test_a_reload_names_what_needs_a_restart(start_proxy, config):
    config.write_text("")
    proxy = start_proxy(config=config)
    reload(proxy, config, "shared-store-password = hunter2\nwindow = 1h\n")
    assert "shared-store-password has changed, and needs a restart" in proxy.log
    assert proxy.log.count("needs a restart") == 1 and "hunter2" not in proxy.log
    assert proxy.metric("window_seconds") == 3600


def test_correlation_id_as_the_source(start_proxy, connect, direct, queue):
    send(connect(start_proxy(id="correlation-id")), queue,
         (b"first", {"correlation_id": "a", "message_id": "1"}),
         (b"copy", {"correlation_id": "a", "message_id": "2"}),
         (b"other", {"correlation_id": "b", "message_id": "1"}),
         (b"none", {"message_id": "1"}))
    assert direct.bodies(queue) == [b"first", b"other", b"none"]


def test_a_header_as_the_source(start_proxy, connect, direct, queue):
    long = "x" * 1000
    values = ["a", "a", 7, 7, "7", -7, 2**40, 2**40, long + "1", long + "2", long + "1",
              "", "", True, True, None, None, ["a"], ["a"]]
    send(connect(start_proxy(id="header:Key")), queue,
         *[(b"%d" % index, {"headers": {"key": "decoy", "Key": value}, "message_id": "same"})
           for index, value in enumerate(values)])
    assert [int(body) for body in direct.bodies(queue)] == [0, 2, 5, 6, 8, 9, *range(11, 19)]


def test_the_body_as_the_source(start_proxy, connect, direct, queue):
    proxy = start_proxy(id="body", max_body="256KiB")
    largest = b"x" * 256 * 1024
    differs, too_large = largest[:-1] + b"y", largest + b"x"
    sent = [b"a", b"a", largest, largest, differs, too_large, too_large]
    send(connect(proxy), queue, *[(body, {"message_id": unique()}) for body in sent])
    assert direct.bodies(queue) == [b"a", largest, differs, too_large, too_large]
    assert proxy.metric("forwarded_total", reason="too_large") == 2
    answer = run("explain", hashlib.sha256(differs).hexdigest(), "--store", proxy.store, "--json")
    assert json.loads(answer.stdout)["seen"]


def test_a_header_shortens_the_window_and_never_lengthens_it(start_proxy, connect, direct, queue):
    proxy = start_proxy(ttl_header="x-ttl", window="1h")
    client = connect(proxy)
    ttls = {"number": 50, "text": "50", "long": 2**40, "nonsense": "soon"}
    for pause in (0.2, 0):
        send(client, queue, *[(name.encode(), {"message_id": name, "headers": {"x-ttl": ttl}})
                              for name, ttl in ttls.items()])
        time.sleep(pause)
    assert direct.bodies(queue) == [name.encode() for name in [*ttls, "number", "text"]]
    answer = json.loads(run("explain", "long", "--store", proxy.store, "--json").stdout)
    assert 3000 < answer["matches"][0]["remaining_seconds"] <= 3600


def test_observe_mode_counts_and_forwards(start_proxy, connect, direct, queue):
    proxy = start_proxy(mode="observe")
    send_twice(connect(proxy), queue, message_id="a")
    assert direct.bodies(queue) == [b"1", b"2"]
    assert proxy.metric("would_drop_total", vhost="/", exchange="") == 1
    assert proxy.metric("forwarded_total", reason="observed") == 1
    assert proxy.metric("dropped_total") == 0
    assert proxy.metric("duplicate_age_seconds_count") == 1
    assert 'would drop a duplicate id="a"' in proxy.log


@pytest.mark.parametrize("option, header, arrive", [
    (None, "x-dedup-bypass", [b"bypass", b"first", b"bypass"]),
    ("force", "force", [b"bypass", b"first", b"bypass"]),
    ("", "x-dedup-bypass", [b"bypass"])])
def test_the_bypass_header(start_proxy, connect, direct, queue, option, header, arrive):
    proxy = start_proxy(bypass_header=option)
    bypass = (b"bypass", {"headers": {header: True}})
    send(connect(proxy), queue, bypass, (b"first", {}), bypass, (b"copy", {}), message_id="a")
    assert direct.bodies(queue) == arrive
    assert proxy.metric("forwarded_total", reason="bypass") == len(arrive) - 1
