"""A connection straight to the broker, to set a test up and to see what really arrived."""

from pika import spec

from harness.raw import RawClient
from harness.system import unique, wait_until


class Direct:
    def __init__(self, port, vhost="/"):
        self._port, self._vhost = port, vhost
        self._deletions = []
        self.reconnect()

    def reconnect(self):
        """For after a restart of the broker."""
        self.client = RawClient(self._port).login(vhost=self._vhost).open_channel(confirm=True)

    def queue(self, kind="classic", arguments=None, name=None):
        """Declares a durable queue, which is deleted after the test, and returns its name."""
        name = name or unique("queue")
        arguments = {**({} if kind == "classic" else {"x-queue-type": kind}), **(arguments or {})}
        self.client.call(spec.Queue.Declare(queue=name, durable=True, arguments=arguments))
        self._deletions.append(spec.Queue.Delete(queue=name))
        return name

    def exchange(self, kind="direct", arguments=None, name=None):
        name = name or unique("exchange")
        self.client.call(
            spec.Exchange.Declare(exchange=name, type=kind, durable=True, arguments=arguments))
        self._deletions.append(spec.Exchange.Delete(exchange=name))
        return name

    def bind(self, queue, exchange, routing_key="", arguments=None):
        self.client.call(spec.Queue.Bind(queue=queue, exchange=exchange, routing_key=routing_key,
                                         arguments=arguments))

    def publish(self, routing_key, body=b"", **options):
        assert self.client.publish_confirmed(routing_key, body, **options) == "ack"

    def depth(self, queue):
        """How many messages are ready."""
        return self.client.call(spec.Queue.Declare(queue=queue, passive=True)).method.message_count

    def wait_for_depth(self, queue, count):
        wait_until(lambda: self.depth(queue) >= count, f"{count} messages in {queue}")

    def drain(self, queue, at_least=0):
        """Takes every ready message, as events with `properties` and `body`."""
        self.wait_for_depth(queue, at_least)
        return list(iter(lambda: self.client.get(queue, no_ack=True), None))

    def bodies(self, queue, at_least=0):
        return [message.body for message in self.drain(queue, at_least)]

    def close(self):
        for deletion in self._deletions:
            self.client.call(deletion)
        self.client.close()
