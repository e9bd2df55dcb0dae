"""What the client sees of confirms. RawClient itself refuses a tag that is not outstanding."""

import random

import pytest
from pika import spec

from harness.frames import HEARTBEAT
from harness.raw import Confirms
from harness.system import unique


def test_a_duplicate_is_acked_even_where_the_broker_would_refuse_it(
        proxy, connect, direct, full_queue):
    direct.drain(full_queue)
    client = connect(proxy)
    client.publish_confirmed(full_queue, message_id="a")
    assert client.publish_confirmed(full_queue, message_id="a") == "ack"
    direct.client.call(spec.Queue.Delete(queue=full_queue))
    assert client.publish_confirmed(full_queue, message_id="a", mandatory=True) == "ack"
    assert client.received(spec.Basic.Return) == []


def test_a_duplicate_is_not_acked_before_its_last_body_frame(proxy, connect, queue):
    client = connect(proxy)
    client.publish_confirmed(queue, message_id="a")
    whole = b"".join(client.prepare(queue, b"x" * 200_000, message_id="a"))
    client.send_bytes(whole[:-1])
    assert client.listen(0.3) == []
    client.send_bytes(whole[-1:])
    assert client.outcomes() == ["ack", "ack"]


def test_a_client_that_selects_confirms_late_starts_at_tag_one(proxy, connect, direct, queue):
    client = connect(proxy, confirm=False)
    for message_id in "aabc":
        client.publish(queue, message_id=message_id)
    client.select_confirms()
    for message_id in "ade":
        client.publish(queue, message_id=message_id)
    assert client.outcomes() == ["ack"] * 3
    client.close()
    assert len(client.received(spec.Confirm.SelectOk)) == 1
    assert direct.depth(queue) == 5


def test_a_second_select_keeps_the_numbering(proxy, connect, queue):
    client = connect(proxy)
    for _ in range(2):
        client.publish(queue, message_id="a")
    client.select_confirms()
    for message_id in "ab":
        client.publish(queue, message_id=message_id)
    assert client.outcomes() == ["ack"] * 4


@pytest.mark.parametrize("earlier_ids", ["", "ab"])
def test_a_select_with_no_wait_gets_no_reply(earlier_ids, proxy, connect, queue):
    client = connect(proxy, confirm=False)
    for message_id in earlier_ids:
        client.publish(queue, message_id=message_id)
    client.confirms[1] = Confirms()
    client.send(spec.Confirm.Select(nowait=True))
    for message_id in "aac":
        client.publish(queue, message_id=message_id)
    assert client.outcomes() == ["ack"] * 3
    assert client.received(spec.Confirm.SelectOk) == []


@pytest.mark.parametrize("seed", range(3))
def test_acks_nacks_and_returns_each_reach_the_right_tag(seed, proxy, connect, direct, full_queue):
    chance = random.Random(seed)
    missing, good = unique(), [direct.queue("classic"), direct.queue("quorum")]
    plan = [(chance.choice([*good, *good, full_queue, missing]),
             chance.choice([None, f"new-{tag}", f"shared-{tag // 20}"]), chance.random() < 0.5)
            for tag in range(600)]
    client = connect(proxy)
    client.send_bytes(*(frame for tag, (key, message_id, mandatory) in enumerate(plan, 1)
                        for frame in client.prepare(key, b"%d" % tag, message_id=message_id,
                                                    mandatory=mandatory)))
    assert client.outcomes() == ["nack" if key == full_queue else "ack" for key, _, _ in plan]

    returned, answered_up_to, answered = [], 0, set()
    for event in client.history:
        if isinstance(event.method, spec.Basic.Return):
            returned.append(int(event.body))
            assert returned[-1] > answered_up_to and returned[-1] not in answered, "ack came first"
        elif isinstance(event.method, (spec.Basic.Ack, spec.Basic.Nack)):
            answered.add(event.method.delivery_tag)
            if event.method.multiple:
                answered_up_to = event.method.delivery_tag
    assert sorted(returned) == [tag for tag, (key, _, mandatory) in enumerate(plan, 1)
                                if key == missing and mandatory]
    for queue in good:
        distinct = {message_id or tag for tag, (key, message_id, _) in enumerate(plan)
                    if key == queue}
        assert direct.depth(queue) == len(distinct)


def test_the_brokers_batching_is_kept(linked_proxy, uplink, connect, direct):
    queue = direct.queue("quorum")
    client = connect(linked_proxy)
    client.send_bytes(*(frame for number in range(2000)
                        for frame in client.prepare(queue, message_id=f"id-{number}")))
    assert set(client.outcomes()) == {"ack"}
    from_broker = uplink.last.down.methods(spec.Basic.Ack)
    assert any(ack.multiple for ack in from_broker)
    assert len(client.received(spec.Basic.Ack)) <= len(from_broker)


def test_acks_are_not_put_inside_a_delivery(proxy, connect, direct, queue):
    incoming, body = direct.queue(), b"x" * 1_000_000
    for _ in range(8):
        direct.publish(incoming, body)
    client = connect(proxy)
    client.publish_confirmed(queue, message_id="a")
    client.send(spec.Basic.Consume(queue=incoming, no_ack=True))
    while len(client.received(spec.Basic.Deliver)) < 8:
        assert client.publish_confirmed(queue, message_id="a") == "ack"
    assert all(event.body == body for event in client.received(spec.Basic.Deliver))


def test_frames_of_other_channels_may_come_inside_a_publish(proxy, connect, direct, queue):
    client = connect(proxy).open_channel(2, confirm=True).open_channel(3)
    client.publish_confirmed(queue, b"seen", message_id="seen")
    bodies = {channel: b"%d" % channel * 200_000 for channel in (1, 2, 3)}
    publishes = [client.prepare(queue, bodies[channel], channel, message_id=message_id)
                 for channel, message_id in [(1, "seen"), (2, "b"), (3, "c")]]
    client.send_bytes(*(frame + HEARTBEAT for frames in zip(*publishes) for frame in frames))
    assert (client.outcomes(1), client.outcomes(2)) == (["ack", "ack"], ["ack"])
    assert sorted(direct.bodies(queue, at_least=3)) == [bodies[2], bodies[3], b"seen"]


def test_many_channels_race_on_one_connection(proxy, connect, direct, queue):
    channels = [*range(2, 100), 2047]
    client = connect(proxy)
    for channel in channels:
        client.open_channel(channel, confirm=bool(channel % 2))
    client.send_bytes(*(frame for channel in channels for message_id in ("all", f"{channel}")
                        for frame in client.prepare(queue, channel=channel, message_id=message_id)))
    assert all(client.outcomes(channel) == ["ack", "ack"] for channel in channels if channel % 2)
    client.close()
    assert direct.depth(queue) == len(channels) + 1


def test_input_may_come_a_byte_at_a_time(proxy, connect, direct, queue):
    client = connect(proxy)
    for message_id in "aab":
        for byte in b"".join(client.prepare(queue, message_id.encode(), message_id=message_id)):
            client.send_bytes(bytes([byte]))
            client.listen(0.001)
    assert client.outcomes() == ["ack"] * 3
    assert direct.bodies(queue) == [b"a", b"b"]


def test_a_reused_channel_number_starts_afresh(proxy, connect, direct, queue):
    client = connect(proxy)
    for message_id in "aab":
        client.publish(queue, message_id=message_id)
    client.close_channel()

    client.open_channel()
    for message_id in "ac":
        client.publish(queue, message_id=message_id)
    client.close_channel()

    client.open_channel().call(spec.Tx.Select())
    client.publish(queue, message_id="d")
    client.close_channel()

    client.open_channel(confirm=True)
    for message_id in "cd":
        client.publish(queue, message_id=message_id)
    assert client.outcomes() == ["ack", "ack"]
    assert [found.properties.message_id for found in direct.drain(queue)] == list("abcd")


@pytest.mark.parametrize("confirm", [True, False])
def test_both_sides_may_close_a_channel_at_once(confirm, linked_proxy, uplink, connect, queue):
    client = connect(linked_proxy, confirm)
    uplink.last.down.hold()
    client.publish("", exchange=unique(), message_id="a")
    uplink.last.down.wait_for(spec.Channel.Close)
    client.send(spec.Channel.Close(200, "", 0, 0))
    client.listen(0.2)
    uplink.last.down.release()
    assert client.expect(spec.Channel.Close).method.reply_code == 404
    client.expect(spec.Channel.CloseOk)
    client.send(spec.Channel.CloseOk())
    assert client.open_channel(confirm=True).publish_confirmed(queue, message_id="a") == "ack"
    assert len(client.received(spec.Channel.CloseOk)) == 1


def test_a_channel_is_usable_again_though_the_broker_lost_its_close_ok(
        linked_proxy, uplink, connect, direct, queue):
    """RabbitMQ 3.10 sometimes does, when the client's close-ok comes right behind its close."""
    client = connect(linked_proxy)
    client.publish("", exchange=unique(), message_id="a")
    client.expect(spec.Channel.Close)
    uplink.last.down.hold()
    client.send(spec.Channel.Close(200, "", 0, 0))
    uplink.last.down.wait_for(spec.Channel.CloseOk)
    uplink.last.down.release(lose_held=True)
    client.send(spec.Channel.CloseOk())
    for _ in range(2):
        assert client.open_channel(confirm=True).publish_confirmed(queue, message_id="a") == "ack"
        client.close_channel()
    client.close()
    assert direct.depth(queue) == 1
