"""The harness itself: a test that leans on a broken tool proves nothing."""

import ssl

import pytest
from pika import spec

from harness.raw import Confirms, RawClient


def test_without_the_proxy_every_copy_arrives(broker, connect, direct, queue):
    client = connect(broker)
    for body in (b"", b"x" * 300_000):
        client.publish(queue, body, message_id="same")
    assert client.outcomes() == ["ack", "ack"]
    assert direct.bodies(queue) == [b"", b"x" * 300_000]


def test_a_link_holds_releases_and_loses(broker, start_link, connect, direct, queue):
    link = start_link(broker.port)
    client = connect(link)
    link.last.up.hold()
    client.publish(queue, b"late")
    assert client.listen(0.2) == []
    link.last.up.release()
    assert client.outcomes() == ["ack"]
    link.last.up.hold()
    client.publish(queue, b"lost")
    link.last.up.wait_for_bytes(b"lost")
    link.cut()
    client.wait_for_end()
    assert len(link.last.up.methods(spec.Basic.Publish)) == 2
    assert direct.bodies(queue) == [b"late"]


def test_the_broker_takes_a_certificate_as_a_login(broker):
    context = ssl.create_default_context(cafile=broker.authority.cert)
    context.load_cert_chain(*broker.client_identity)
    client = RawClient(broker.tls_port, tls=context).login(mechanism="EXTERNAL", vhost="other")
    assert client.open_channel(confirm=True).publish_confirmed("nowhere", user_id="client") == "ack"
    client.close()


@pytest.mark.parametrize("tag", [0, 1, 3])
def test_the_raw_client_refuses_a_confirm_that_is_not_due(tag):
    confirms = Confirms()
    confirms.issue()
    confirms.issue()
    confirms.answer(spec.Basic.Ack(1))
    with pytest.raises(AssertionError):
        confirms.answer(spec.Basic.Ack(tag, multiple=True))
