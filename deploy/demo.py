"""Ten messages with one id go in, and one comes out. deploy/demo builds and then runs this."""

import contextlib
import signal
import sys
import tempfile
from pathlib import Path

import pika

from harness.broker import Broker
from harness.proxy import Proxy

QUEUE = "orders"
MESSAGE_ID = "order-42"
COPIES = 10


def publish_copies(url: str) -> None:
    with pika.BlockingConnection(pika.URLParameters(url)) as connection:
        channel = connection.channel()
        channel.queue_declare(QUEUE, durable=True)
        channel.confirm_delivery()
        for number in range(1, COPIES + 1):
            channel.basic_publish("", QUEUE, f"copy {number}".encode(),
                                  pika.BasicProperties(message_id=MESSAGE_ID))
            print(f"  copy {number}: confirmed")


def take_all(url: str) -> list[str]:
    with pika.BlockingConnection(pika.URLParameters(url)) as connection:
        channel = connection.channel()
        messages = iter(lambda: channel.basic_get(QUEUE, auto_ack=True), (None, None, None))
        return [body.decode() for _, _, body in messages]


def show(broker: Broker, proxy: Proxy) -> bool:
    print(f"\nPublishing {COPIES} messages with the message-id {MESSAGE_ID} through the proxy:")
    publish_copies(proxy.url)

    bodies = take_all(broker.url)
    print(f"\nMessages in the queue, read straight from RabbitMQ: {len(bodies)}")
    for body in bodies:
        print(f"  {body}")

    print(f"\nFrom http://{proxy.options['metrics']}/metrics:")
    for line in proxy.get("/metrics")[1].splitlines():
        if line.startswith(("amqp_dedup_dropped_total", "amqp_dedup_forwarded_total")):
            print(f"  {line}")
    return bodies == ["copy 1"] and proxy.metric("dropped_total") == COPIES - 1


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="amqp-dedup-demo-")))
        print("Starting a throwaway RabbitMQ", flush=True)
        broker = stack.enter_context(Broker.create(folder / "rabbitmq"))
        proxy = stack.enter_context(contextlib.closing(Proxy(folder / "proxy", broker.url)))
        print(f"Starting amqp-dedup --listen {proxy.options['listen']} --upstream {broker.url}")
        if not show(broker, proxy.start()):
            print(f"\nThat is not what should happen. The proxy's log:\n{proxy.log}")
            return 1
    print("\nStopped both, and removed their files.")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
