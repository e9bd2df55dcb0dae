"""A producer and a filtered consumer on one proxy, when the producer's confirm is lost."""

import pytest

from harness.consumer import Consumer


@pytest.mark.parametrize("fault", ["link cut", "proxy killed"])
def test_the_producers_repeat_is_skipped_and_the_applications_retry_is_not(
        fault, broker, start_link, start_proxy, connect, queue):
    link = start_link(broker.port)
    proxy = start_proxy(upstream=link.url, consume_queues=queue)
    consumer = Consumer(connect(proxy), queue)
    publisher = connect(proxy)
    link.last.down.hold()
    publisher.publish(queue, b"first", message_id="a")
    consumer.ack(consumer.take(b"first"))
    if fault == "link cut":
        link.last.cut()
    else:
        proxy.kill()
        link.cut()
        proxy.start()
        consumer = Consumer(connect(proxy), queue)

    publisher = connect(proxy)
    assert publisher.publish_confirmed(queue, b"repeat", message_id="a") == "ack"
    proxy.wait_for_metric("deliveries_skipped_total", 1)
    assert publisher.publish_confirmed(queue, b"retry", message_id="a", headers={"n": 2}) == "ack"
    consumer.take(b"retry")
