"""Transactions, both the broker's own and those that the proxy stands in for."""

import pytest
from pika import spec

from harness.frames import method_frame
from harness.system import unique


@pytest.fixture(params=["fresh channel", "channel that published an id"])
def open_channel(request, proxy, connect, direct):
    """An id puts a channel in confirm mode upstream, where the broker would refuse tx.select."""
    def open_one():
        client = connect(proxy, confirm=False)
        if request.param != "fresh channel":
            client.publish(direct.queue(), message_id="earlier")
        return client
    return open_one


@pytest.fixture
def begin(open_channel):
    def select():
        client = open_channel()
        client.call(spec.Tx.Select())
        return client
    return select


def commit(client, queue, *messages, **options):
    """Each message is a body whose first byte is its id."""
    for body in messages:
        client.publish(queue, body, message_id=body[:1], **options)
    client.call(spec.Tx.Commit())


def test_a_commit_makes_its_ids_seen(begin, proxy, connect, direct, queue):
    client = begin()
    client.publish(queue, b"a1", message_id="a")
    client.publish(queue, b"no id")
    client.sync()
    assert direct.depth(queue) == 0
    commit(client, queue, b"b1")
    commit(client, queue, b"a2", b"c1")
    commit(client, queue, b"b2")
    commit(client, queue)
    assert connect(proxy).publish_confirmed(queue, b"c2", message_id="c") == "ack"
    assert direct.bodies(queue) == [b"a1", b"no id", b"b1", b"c1"]


def test_a_rollback_leaves_its_ids_unseen(begin, direct, queue):
    client = begin()
    for _ in range(2):
        client.publish(queue, b"a1", message_id="a")
    client.publish(queue, b"no id")
    client.call(spec.Tx.Rollback())
    commit(client, queue, b"a2")
    assert direct.bodies(queue) == [b"a2"]


def test_a_second_copy_in_one_transaction_is_dropped(begin, proxy, direct, queue):
    commit(begin(), queue, b"a1", b"b1", b"a2", b"a3")
    assert direct.bodies(queue) == [b"a1", b"b1"]
    assert proxy.metric("dropped_total") == 2


@pytest.mark.parametrize("ending", ["close_channel", "close", "abort"])
def test_an_unfinished_transaction_leaves_nothing(ending, begin, direct, queue):
    client = begin()
    client.publish(queue, b"a1", message_id="a")
    client.sync()
    getattr(client, ending)()
    commit(begin(), queue, b"a2")
    assert direct.bodies(queue) == [b"a2"]


def test_a_failed_commit_closes_the_channel_and_leaves_the_id_unseen(begin, direct, full_queue):
    client = begin()
    client.publish(full_queue, b"a1", message_id="a")
    assert client.call(spec.Tx.Commit(), spec.Channel.Close).method.reply_code == 406
    client.send(spec.Channel.CloseOk())
    assert direct.bodies(full_queue) == [b"filler"]

    client.open_channel().call(spec.Tx.Select())
    commit(client, full_queue, b"a2")
    assert direct.bodies(full_queue) == [b"a2"]
    assert len(client.received(spec.Tx.CommitOk)) == 1


@pytest.mark.parametrize("mandatory", [True, False])
def test_an_unroutable_message_stays_unseen(mandatory, begin, direct, queue):
    missing = unique()
    client = begin()
    client.publish(missing, b"a1", message_id="a", mandatory=mandatory)
    commit(client, queue, b"b1")
    assert len(client.received(spec.Basic.Return)) == int(mandatory)
    direct.queue(name=missing)
    commit(client, missing, b"a2")
    commit(client, queue, b"b2")
    assert (direct.bodies(missing), direct.bodies(queue)) == ([b"a2"], [b"b1"])


def test_acks_of_deliveries_from_before_the_select_are_transactional(open_channel, direct, queue):
    for body in (b"committed", b"rolled back", b"left open"):
        direct.publish(queue, body)
    client = open_channel()
    committed, rolled_back, left_open = (client.get(queue).method.delivery_tag for _ in range(3))
    client.call(spec.Tx.Select())
    client.send(spec.Basic.Ack(rolled_back))
    client.send(spec.Basic.Reject(committed, requeue=False))
    client.call(spec.Tx.Rollback())
    client.send(spec.Basic.Ack(committed))
    outgoing = direct.queue()
    commit(client, outgoing, b"a1")
    client.send(spec.Basic.Ack(left_open))
    client.close_channel()
    assert direct.bodies(queue, at_least=2) == [b"rolled back", b"left open"]
    assert direct.bodies(outgoing) == [b"a1"]


def test_a_copy_is_not_lost_to_a_transaction_that_rolls_back(begin, proxy, connect, direct, queue):
    transaction, other = begin(), connect(proxy)
    transaction.publish(queue, b"rolled back", message_id="a")
    transaction.sync()
    other.publish(queue, b"copy", message_id="a")
    other.listen(0.3)
    transaction.call(spec.Tx.Rollback())
    assert other.outcomes() == ["ack"]
    assert direct.bodies(queue) == [b"copy"]


def test_transactions_that_wait_for_each_other_both_finish(begin, direct, queue):
    clients = [begin(), begin()]
    for client, body in zip(clients, (b"a", b"b")):
        client.publish(queue, body, message_id=body)
        client.sync()
    for client, body in zip(clients, (b"b", b"a")):
        client.publish(queue, body, message_id=body)
        client.send(spec.Tx.Commit())
    for client in clients:
        client.expect(spec.Tx.CommitOk)
    assert set(direct.bodies(queue)) == {b"a", b"b"}


@pytest.mark.parametrize("count, size", [(3000, 10), (3, 3_000_000)])
def test_a_large_transaction(count, size, begin, direct, queue):
    client = begin()
    for number in [*range(count)] * 2:
        client.publish(queue, b"x" * size, message_id=f"id-{number}")
    client.call(spec.Tx.Commit())
    assert direct.depth(queue) == count


def test_transactions_may_be_sent_without_waiting_for_replies(begin, direct, queue):
    client = begin()
    steps = [(b"a1", spec.Tx.Rollback), (b"a2", spec.Tx.Commit), (b"a3", spec.Tx.Commit),
             (b"b1", spec.Tx.Rollback), (b"c1", spec.Tx.Commit)]
    client.send_bytes(*(frame for body, end in steps for frame in [
        *client.prepare(queue, body, message_id=body[:1]), method_frame(1, end())]))
    replies = [client.expect((spec.Tx.CommitOk, spec.Tx.RollbackOk)).method.NAME for _ in steps]
    assert replies == [f"{end.NAME}Ok" for _, end in steps]
    assert direct.bodies(queue) == [b"a2", b"c1"]


def test_a_commit_that_the_application_died_waiting_for_still_counts(begin, direct, queue):
    client = begin()
    client.send_bytes(*client.prepare(queue, b"a1", message_id="a"),
                      method_frame(1, spec.Tx.Commit()))
    client.abort()
    direct.wait_for_depth(queue, 1)
    commit(begin(), queue, b"a2")
    assert direct.bodies(queue) == [b"a1"]


def test_a_channel_error_in_a_transaction_keeps_its_acks_from_counting(begin, direct, queue):
    direct.publish(queue, b"work")
    client = begin()
    client.send(spec.Basic.Ack(client.get(queue).method.delivery_tag))
    client.publish("", exchange=unique(), message_id="a")
    assert client.call(spec.Tx.Commit(), spec.Channel.Close).method.reply_code == 404
    client.send(spec.Channel.CloseOk())
    assert direct.bodies(queue, at_least=1) == [b"work"]


def test_confirms_are_refused_in_a_transaction(begin):
    assert begin().call(spec.Confirm.Select(), spec.Channel.Close).method.reply_code == 406


@pytest.mark.parametrize("method", [spec.Tx.Commit, spec.Tx.Rollback])
def test_there_is_nothing_to_end_before_a_select(method, open_channel):
    assert open_channel().call(method(), spec.Channel.Close).method.reply_code == 406


def test_a_transaction_is_refused_once_the_client_has_selected_confirms(open_channel):
    client = open_channel()
    client.select_confirms()
    assert client.call(spec.Tx.Select(), spec.Channel.Close).method.reply_code == 406
