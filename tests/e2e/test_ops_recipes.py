"""The config files in docs/recipes.md, as they are printed there."""

import re
import time

import pytest

from harness.system import ROOT, unique


@pytest.fixture
def recipe(tmp_path):
    def save(heading, exchange="orders"):
        page = (ROOT / "docs/recipes.md").read_text()
        text = re.search(rf"## {heading}.*?```ini\n(.*?)```", page, re.DOTALL)[1]
        (tmp_path / "recipe.ini").write_text(text.replace("orders", exchange))
        return tmp_path / "recipe.ini"
    return save


def test_celery(start_proxy, recipe, direct, start_program):
    proxy = start_proxy(config=recipe("Celery"))
    queue = direct.exchange(name=direct.queue())
    sender = start_program("celery_recipe.py", "send", proxy.url, queue)
    assert sender.stdout.readline() == "sent\n"
    assert direct.depth(queue) == 1
    start_program("celery_recipe.py", "work", proxy.url, queue)
    assert sender.stdout.read() == "[0, 1, 2]\n"
    assert proxy.metric("dropped_total") == 2
    assert proxy.metric("forwarded_total", reason="republish") == 2


def test_moving_from_the_plugin(start_proxy, recipe, connect, direct, queue):
    exchange = direct.exchange("fanout")
    direct.bind(queue, exchange)
    proxy = start_proxy(config=recipe("Moving from", exchange))
    alice, bob = connect(proxy, user="alice"), connect(proxy, user="bob")

    def send(client, body, key, to=exchange, routing_key=None, **headers):
        client.publish_confirmed(routing_key or unique(), body, exchange=to, message_id="same",
                                 headers={"x-deduplication-header": key, **headers})

    send(alice, b"first", "a")
    send(bob, b"copy", "a")
    send(alice, b"brief", 42, **{"x-cache-ttl": 50})
    time.sleep(0.2)
    send(alice, b"expired", 42)
    send(alice, b"copy", 42)
    for _ in range(2):
        send(alice, b"elsewhere", "a", to="", routing_key=queue)
    assert direct.bodies(queue) == [b"first", b"brief", b"expired", b"elsewhere", b"elsewhere"]
