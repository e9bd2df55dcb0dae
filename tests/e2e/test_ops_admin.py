"""stats, drops, explain and forget."""

import json
import socket
import stat
import time

import pytest
from pika import spec

from harness.proxy import run
from harness.system import unique, wait_until


def ask(proxy, *words, status=0):
    result = run("--store", proxy.store, "--json", *words)
    assert result.returncode == status, result.stdout + result.stderr
    return json.loads(result.stdout)


def text(proxy, *words):
    return run(*words, env={"AMQP_DEDUP_STORE": proxy.store}).stdout


def places(records, *keys):
    return sorted(tuple(record.get(key) for key in keys) for record in records)


def publish(client, routing_key, message_id, *bodies, **options):
    for body in bodies or [b""]:
        assert client.publish_confirmed(routing_key, body, message_id=message_id,
                                        **options) == "ack"


def test_stats_and_drops(proxy, connect, queue):
    assert text(proxy, "drops") == "no drops since the proxy started\n"
    client = connect(proxy, user="alice")
    publish(client, queue, "order-1", b"first", b"copy")

    stats = ask(proxy, "stats")
    assert (stats["dropped_total"], stats["forwarded_total"], stats["ids"]) == (1, 1, 1)
    assert stats["exchanges"] == [
        {"vhost": "/", "exchange": "", "dropped": 1, "would_drop": 0, "forwarded": {"first": 1}}]
    assert ["window_seconds", "10m"] in [line.split() for line in text(proxy, "stats").split("\n")]

    [drop] = ask(proxy, "drops")["drops"]
    assert 0 <= drop.pop("age_seconds") < 60 and drop.pop("time").endswith("Z")
    address = "%s:%d" % client.socket.getsockname()
    assert drop == {"id": "order-1", "vhost": "/", "exchange": "", "routing_key": queue,
                    "user": "alice", "client": address, "body_bytes": 4, "observed": False}
    assert text(proxy, "drops").split("\n")[1].split()[1:7] == [
        "order-1", "/", '""', queue, "alice", address]


def test_explain_infers_the_place_and_forget_lets_one_through(proxy, connect, direct, queue):
    exchange = direct.exchange("fanout")
    direct.bind(queue, exchange)
    client = connect(proxy, user="bob")
    publish(client, "eu", "a", b"first", exchange=exchange)
    publish(client, "us", "b", b"other", exchange=exchange)

    [match] = ask(proxy, "explain", "a")["matches"]
    assert places([match], "kind", "vhost", "exchange", "routing_key", "user", "route") == [
        ("published", "/", exchange, "eu", "bob", "default")]
    assert match["age_seconds"] + match["remaining_seconds"] == pytest.approx(600, abs=2)
    assert text(proxy, "explain", "a").startswith("a: seen\n")
    assert not ask(proxy, "explain", "a", "--user", "alice")["seen"]

    assert len(ask(proxy, "forget", "a")["forgotten"]) == 1
    assert "add --vhost, --exchange, --routing-key, --user" in ask(proxy, "explain", "a")["advice"]
    assert ask(proxy, "forget", "a", status=1)["forgotten"] == []
    publish(client, "eu", "a", b"again", b"copy", exchange=exchange)
    assert direct.bodies(queue) == [b"first", b"other", b"again"]


def test_forget_refuses_to_guess_between_places(proxy, connect, direct):
    queues = sorted([direct.queue(), direct.queue()])
    client = connect(proxy)
    for queue in queues:
        publish(client, queue, "a")
    assert ask(proxy, "forget", "a", status=1)["error"].endswith("add --routing-key")
    assert places(ask(proxy, "explain", "a")["matches"], "routing_key") == list(zip(queues))
    answer = ask(proxy, "forget", "a", "--routing-key", queues[0])
    assert places(answer["forgotten"], "routing_key") == [(queues[0],)]
    assert places(ask(proxy, "explain", "a")["matches"], "routing_key") == [(queues[1],)]


def test_the_default_exchange_settles_a_doubt(proxy, connect, direct, queue):
    direct.bind(queue, "amq.direct", queue)
    client = connect(proxy)
    for exchange in ("amq.direct", ""):
        publish(client, queue, "a", exchange=exchange)
    answer = ask(proxy, "forget", "a")
    assert places(answer["forgotten"], "exchange") == [("",)]
    assert places(answer["matches"], "exchange") == [("amq.direct",)]


def test_they_work_after_a_kill_and_forgetting_lasts(proxy, connect, direct, queue):
    publish(connect(proxy, user="alice"), queue, "a", b"first")
    addresses = proxy.store / "addresses"
    wait_until(lambda: addresses.exists() and queue.encode() in addresses.read_bytes())
    proxy.kill()
    assert "no proxy is running" in ask(proxy, "stats", status=1)["error"]
    proxy.start()
    assert places(ask(proxy, "forget", "a")["forgotten"], "user") == [("alice",)]
    proxy.kill()
    publish(connect(proxy.start(), user="alice"), queue, "a", b"again")
    assert direct.bodies(queue) == [b"first", b"again"]


def test_flags_find_what_the_proxy_cannot_infer(proxy, connect, queue):
    publish(connect(proxy, user="alice"), queue, "a")
    proxy.stop()
    (proxy.store / "addresses").unlink()
    proxy.start()
    assert ask(proxy, "explain", "a", "--routing-key", queue)["advice"].endswith("--user")
    assert ask(proxy, "explain", "a", "--routing-key", queue, "--user", "alice")["seen"]


def test_a_routing_key_is_enough_when_keys_never_repeat(proxy, connect, direct):
    exchange = direct.exchange("fanout")
    direct.bind(direct.queue(), exchange)
    client = connect(proxy, user="alice")
    for index in range(1500):
        client.publish(f"key-{index}", exchange=exchange, message_id=f"id-{index}")
    client.outcomes()
    for index in (0, 1200, 1499):
        assert ask(proxy, "explain", f"id-{index}", "--routing-key", f"key-{index}")["seen"]


def test_an_id_of_any_bytes_can_be_pasted_back(proxy, connect, queue):
    publish(connect(proxy), queue, b"-\0\xff\n\\x41 \xc3\xa9", b"first", b"copy")
    spelling = ask(proxy, "drops")["drops"][0]["id"]
    assert spelling == "-\\x00\\xff\\x0a\\x5cx41 é"
    assert len(ask(proxy, "explain", "--", spelling)["drops"]) == 1
    assert ask(proxy, "forget", "--", spelling)["forgotten"]


def test_a_drop_is_explained_when_headers_went_into_its_key(proxy, connect, direct, queue):
    client = connect(proxy)
    publish(client, queue, "a", b"first", b"copy", headers={"CC": ["elsewhere"]})
    assert ask(proxy, "forget", "a")["forgotten"]
    publish(client, queue, "a", b"again", headers={"CC": ["elsewhere"]})
    assert direct.bodies(queue) == [b"first", b"again"]


def test_a_part_outside_the_scope_is_no_doubt(start_proxy, connect, direct):
    proxy = start_proxy(scope="vhost")
    client = connect(proxy)
    for message_id in "ab":
        publish(client, direct.queue(), message_id)
    [match] = ask(proxy, "forget", "a")["forgotten"]
    assert match["vhost"] == "/" and "routing_key" not in match


def test_routes_that_share_a_key_but_not_a_window(start_proxy, connect, direct, tmp_path):
    brief, lasting = direct.queue(), direct.queue()
    (tmp_path / "routes.ini").write_text(f"[route lasting]\nrouting-key={lasting}\nwindow=1h\n")
    proxy = start_proxy(config=tmp_path / "routes.ini", scope="vhost", window="10ms")
    client = connect(proxy)
    publish(client, brief, "a")
    publish(client, lasting, "b")
    time.sleep(0.1)
    assert not ask(proxy, "explain", "a")["seen"]
    assert places(ask(proxy, "explain", "b")["matches"], "route") == [("lasting",)]


def test_the_consuming_side(start_proxy, connect, direct):
    queue = direct.queue(name=unique("jobs"))
    proxy = start_proxy(consume_queues="jobs-*")
    client = connect(proxy)
    for body in (b"first", b"copy"):
        direct.publish(queue, body, message_id="a")
    client.send(spec.Basic.Ack(client.get(queue).method.delivery_tag))
    assert client.get(queue) is None
    assert places(ask(proxy, "drops")["drops"], "id", "queue") == [("a", queue)]
    answer = ask(proxy, "explain", "a")
    assert places(answer["matches"], "kind", "queue") == [("consumed", queue)]
    assert places(answer["marks"], "kind") == [("received",)]

    proxy.restart()
    assert ask(proxy, "explain", "a")["advice"].endswith("--queue")
    assert ask(proxy, "forget", "a", "--queue", queue)["forgotten"]
    assert ask(proxy, "explain", "a")["marks"]
    direct.publish(queue, b"again", message_id="a")
    assert connect(proxy).get(queue).body == b"again"


def test_the_shared_store(start_replica, connect, direct, queue):
    first, second = start_replica(), start_replica()
    publish(connect(first), queue, "a", b"first")
    [match] = wait_until(lambda: [
        match for match in ask(second, "explain", "a", "--routing-key", queue)["matches"]
        if match["shared"] == "seen"])
    assert not match["local"] and 500 < match["remaining_seconds"] <= 600

    assert places(ask(first, "forget", "a")["forgotten"], "local", "shared") == [(True, "seen")]
    publish(connect(second), queue, "a", b"again")
    assert direct.bodies(queue) == [b"first", b"again"]


def test_forget_says_when_the_shared_store_is_down(start_replica, start_redis, connect, queue):
    redis = start_redis()
    proxy = start_replica(shared_store=redis.url)
    publish(connect(proxy), queue, "a")
    redis.kill()
    answer = ask(proxy, "forget", "a", status=1)
    assert "shared store didn't answer" in answer["error"]
    assert places(answer["forgotten"], "local", "shared") == [(True, "unavailable")]


def test_stopping_while_the_shared_store_owes_an_answer(start_replica, start_redis):
    redis = start_redis()
    proxy = start_replica(shared_store=redis.url)
    redis.freeze()
    commands = proxy.metric("shared_commands_total")
    with socket.socket(socket.AF_UNIX) as admin:
        admin.connect(str(proxy.store / "admin.sock"))
        admin.sendall(b'{"command": "forget", "id": "a"}\n')
        wait_until(lambda: proxy.metric("shared_commands_total") > commands)
        proxy.stop()


def test_a_long_folder_path_from_the_config_file(start_proxy, tmp_path):
    store = tmp_path / ("long" * 50)
    (tmp_path / "config.ini").write_text(f"store = {store}\n")
    proxy = start_proxy(store=store)
    assert run("stats", "--config", tmp_path / "config.ini").returncode == 0
    assert stat.S_IMODE((store / "admin.sock").stat().st_mode) == 0o600
    proxy.stop()
    assert not (store / "admin.sock").exists()


def test_a_second_proxy_leaves_the_first_one_its_socket(proxy, start_proxy):
    with pytest.raises(AssertionError, match="exited with 1"):
        start_proxy(store=proxy.store)
    assert ask(proxy, "stats")["ids"] == 0


@pytest.mark.parametrize("request_line", [
    b"\n", b"[1]\n", b'{"command": "forget"}\n', b'{"command": "explain", "id": 7}\n',
    b"x" * (2**20 + 1)], ids=range(5))
def test_a_bad_request_gets_an_error(proxy, request_line):
    with socket.socket(socket.AF_UNIX) as admin:
        admin.connect(str(proxy.store / "admin.sock"))
        admin.sendall(request_line)
        assert "error" in json.load(admin.makefile())
