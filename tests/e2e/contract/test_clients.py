"""Real client libraries, changed only in their port."""

import random

import pytest
from pika import spec

from harness import programs
from harness.raw import Confirms

FLOOD_SIZE = 3000
HEARTBEAT = 2


def consume_all(program, server, direct, queue):
    direct.publish(queue, b"end")
    lines = programs.run(program, server.port, queue).splitlines()
    assert direct.depth(queue) == 0
    return lines


def test_java_sends_each_message_twice_and_each_arrives_once(proxy, direct, queue):
    ids = programs.run("TwiceProducer.java", proxy.port, queue, 500).split()
    assert len(set(ids)) == 500
    assert consume_all("PrintingConsumer.java", proxy, direct, queue) == ids
    assert proxy.metric("dropped_total") == 500


def test_node_with_no_id_is_passed_byte_for_byte(linked_proxy, uplink, start_link, direct, queue):
    downlink = start_link(linked_proxy.port)
    for _ in range(3):
        programs.run("send.js", downlink.port, queue, "hello")
    direct.wait_for_depth(queue, 3)
    assert consume_all("receive.js", downlink, direct, queue) == ["hello"] * 3
    assert len(uplink.pipes) == 4
    for client_side, broker_side in zip(downlink.pipes, uplink.pipes, strict=True):
        assert broker_side.up.data == client_side.up.data
        assert client_side.down.data == broker_side.down.data


def test_node_with_an_id_gets_one_through_over_repeated_runs(proxy, direct, queue):
    for run in range(4):
        programs.run("send.js", proxy.port, queue, f"run {run}", "order-42")
    assert consume_all("receive.js", proxy, direct, queue) == ["run 0"]
    assert proxy.metric("dropped_total") == 3


def mixed_plan(queues):
    """(queue, id) pairs: new ids, no ids, and copies of both recent and old ones."""
    chance = random.Random(1)
    plan = [(queues[0], "id-0")]
    while len(plan) < FLOOD_SIZE:
        plan += chance.choices([(chance.choice(queues), f"id-{len(plan)}"),
                                (chance.choice(queues), "-"), plan[-1], chance.choice(plan)],
                               weights=[4, 2, 2, 2])
    return plan


@pytest.mark.parametrize("program", ["flood_pika.py", "flood_aio_pika.py", "flood.js", "flood.c"])
def test_thousands_of_confirms_in_flight(program, proxy, start_link, direct):
    queues = [direct.queue("classic"), direct.queue("quorum")]
    plan = mixed_plan(queues)
    downlink = start_link(proxy.port)
    printed = programs.run(program, downlink.port, input="".join(f"{q} {i}\n" for q, i in plan))
    assert sorted(printed.splitlines()) == sorted(f"{n + 1} ack" for n in range(len(plan)))

    # Some libraries forgive a tag that is answered twice, so check the wire as well.
    confirms = Confirms()
    for _ in plan:
        confirms.issue()
    for ack in downlink.last.down.methods(spec.Basic.Ack):
        confirms.answer(ack)
    assert not confirms.outstanding

    firsts = {}
    for number, (queue, message_id) in enumerate(plan, 1):
        firsts.setdefault((queue, number if message_id == "-" else message_id), b"%d" % number)
    for queue in queues:
        assert direct.bodies(queue) == [body for (to, _), body in firsts.items() if to == queue]
    assert proxy.metric("dropped_total") == len(plan) - len(firsts)


def test_amqplib_sending_only_duplicates_stays_connected(proxy, direct, queue):
    """The broker sees none of these publishes, so it needs heartbeats from the proxy."""
    sent = int(programs.run("steady.js", proxy.port, queue, HEARTBEAT, 5 * HEARTBEAT, "same"))
    assert direct.depth(queue) == 1
    assert proxy.metric("dropped_total") == sent - 1


def test_amqplib_whose_confirms_are_all_swallowed_stays_connected(proxy, direct, queue):
    """The broker is too busy confirming to send heartbeats, so the client needs the proxy's."""
    sent = int(programs.run("steady.js", proxy.port, queue, HEARTBEAT, 5 * HEARTBEAT, "new"))
    assert direct.depth(queue) == sent
