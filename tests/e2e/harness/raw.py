"""A client that sends exactly the frames it is told to, and checks the confirms it gets."""

import collections
import socket
import time
from typing import NamedTuple

from pika import data, frame, spec

from harness import frames
from harness.system import HOST, PATIENCE

CAPABILITIES = dict.fromkeys(["publisher_confirms", "basic.nack", "connection.blocked",
                              "consumer_cancel_notify", "authentication_failure_close"], True)
WITH_CONTENT = (spec.Basic.Deliver, spec.Basic.GetOk, spec.Basic.Return)


class Event(NamedTuple):
    """A method from the server, with its message if it carries one."""
    channel: int
    method: object
    properties: object = None
    body: bytes = None


class Confirms:
    """One channel's confirms. An answer that breaks the protocol fails the test at once."""

    def __init__(self):
        self.published = 0
        self.outstanding = {}  # as an ordered set
        self.outcomes = {}

    def issue(self):
        self.published += 1
        self.outstanding[self.published] = None
        return self.published

    def answer(self, method):
        last = method.delivery_tag
        assert last in self.outstanding, f"{method} names a tag that is not outstanding"
        for tag in [tag for tag in self.outstanding if tag <= last] if method.multiple else [last]:
            del self.outstanding[tag]
            self.outcomes[tag] = "ack" if isinstance(method, spec.Basic.Ack) else "nack"


class RawClient:
    """Connects and no more: login() does the handshake. It sends no heartbeats by itself."""

    def __init__(self, port, tls=None):
        self.socket = socket.create_connection((HOST, port), PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname="localhost")
        self.server_properties = None
        self.confirms = {}  # by channel
        self.history = []  # every event so far
        self.heartbeats = 0
        self._unread = collections.deque()
        self._buffer = bytearray()

    def login(self, user="guest", password=None, vhost="/", heartbeat=0, mechanism="PLAIN",
              frame_max=frames.FRAME_MAX):
        self.send_bytes(frames.PROTOCOL_HEADER)
        self.server_properties = self.expect(spec.Connection.Start).method.server_properties
        response = _sasl_response(mechanism, user, password or user)
        start_ok = spec.Connection.StartOk({"capabilities": CAPABILITIES}, mechanism, response)
        tune = self.call(start_ok, spec.Connection.Tune, channel=0).method
        self.send(spec.Connection.TuneOk(tune.channel_max, frame_max, heartbeat), channel=0)
        self.call(spec.Connection.Open(vhost), channel=0)
        return self

    def open_channel(self, channel=1, confirm=False):
        self.call(spec.Channel.Open(), channel=channel)
        self.confirms.pop(channel, None)
        if confirm:
            self.select_confirms(channel)
        return self

    def select_confirms(self, channel=1):
        self.confirms.setdefault(channel, Confirms())
        self.call(spec.Confirm.Select(), channel=channel)

    def close_channel(self, channel=1):
        self.call(spec.Channel.Close(200, "", 0, 0), channel=channel)

    def close(self):
        self.call(spec.Connection.Close(200, "", 0, 0), channel=0)
        self.abort()

    def abort(self):
        """Closes the socket with no goodbye, as the death of an application does."""
        self.socket.close()

    def send_bytes(self, *chunks):
        self.socket.settimeout(PATIENCE)
        self.socket.sendall(b"".join(chunks))

    def send(self, method, channel=1):
        self.send_bytes(frames.method_frame(channel, method))

    def call(self, method, reply=None, channel=1):
        """Sends a method and returns the event that answers it: by default its -Ok."""
        self.send(method, channel)
        class_name, method_name = method.NAME.split(".")
        return self.expect(reply or getattr(getattr(spec, class_name), f"{method_name}Ok"))

    def prepare(self, routing_key, body=b"", channel=1, **options):
        """The frames of a publish, counted as sent, for the test to send as it likes."""
        if channel in self.confirms:
            self.confirms[channel].issue()
        return frames.publish_frames(channel, routing_key, body, **options)

    def publish(self, routing_key, body=b"", channel=1, **options):
        """Takes exchange, mandatory and properties such as message_id. Doesn't wait."""
        self.send_bytes(*self.prepare(routing_key, body, channel, **options))

    def publish_confirmed(self, routing_key, body=b"", channel=1, **options):
        """Returns "ack" or "nack"."""
        self.publish(routing_key, body, channel, **options)
        return self.outcome(self.confirms[channel].published, channel)

    def outcome(self, tag, channel=1):
        while tag not in self.confirms[channel].outcomes:
            self._read_while_open()
        return self.confirms[channel].outcomes[tag]

    def outcomes(self, channel=1):
        """Waits for all the channel's confirms, and lists them in publish order."""
        return [self.outcome(tag + 1, channel) for tag in range(self.confirms[channel].published)]

    def get(self, queue, no_ack=False, channel=1):
        """basic.get: the event, or None from an empty queue."""
        event = self.call(spec.Basic.Get(queue=queue, no_ack=no_ack),
                          (spec.Basic.GetOk, spec.Basic.GetEmpty), channel)
        return event if isinstance(event.method, spec.Basic.GetOk) else None

    def sync(self, channel=1):
        """A round trip on the channel that changes nothing."""
        self.call(spec.Exchange.Declare(exchange="amq.direct", type="direct", passive=True),
                  channel=channel)

    def expect(self, kind):
        """The oldest unread event of this class. An unexpected close fails the test."""
        while True:
            for event in self._unread:
                if isinstance(event.method, kind):
                    self._unread.remove(event)
                    return event
                _refuse_close(event)
            self._read_event(PATIENCE)

    def listen(self, seconds):
        """Reads for this long, and returns the events that came."""
        start, deadline = len(self.history), time.monotonic() + seconds
        try:
            while (left := deadline - time.monotonic()) > 0:
                self._read_event(left)
        except TimeoutError:
            pass
        return self.history[start:]

    def received(self, kind):
        """All events of this class so far, read or not."""
        return [event for event in self.history if isinstance(event.method, kind)]

    def wait_for_end(self):
        """Reads until the server closes the socket."""
        try:
            while True:
                self._read_event(PATIENCE)
        except (EOFError, ConnectionError):
            pass

    def read_frame(self, timeout=PATIENCE):
        """Raises EOFError at the end of the stream, and TimeoutError."""
        while not (size := frames.frame_size(self._buffer)):
            self.socket.settimeout(timeout)
            chunk = self.socket.recv(1 << 18)
            if not chunk:
                raise EOFError("the server closed the connection")
            self._buffer += chunk
        whole = bytes(self._buffer[:size])
        del self._buffer[:size]
        return frames.decode(whole)

    def _read_past_heartbeats(self, timeout=PATIENCE):
        deadline = time.monotonic() + timeout
        while isinstance(found := self.read_frame(timeout), frame.Heartbeat):
            self.heartbeats += 1
            if (timeout := deadline - time.monotonic()) <= 0:
                raise TimeoutError("only heartbeats came")
        return found

    def _read_while_open(self):
        _refuse_close(self._read_event(PATIENCE))

    def _read_event(self, timeout):
        first = self._read_past_heartbeats(timeout)
        event = Event(first.channel_number, getattr(first, "method", first))
        if isinstance(event.method, WITH_CONTENT):
            header, body = self._read_past_heartbeats(), bytearray()
            while len(body) < header.body_size:
                body += self._read_past_heartbeats().fragment
            event = event._replace(properties=header.properties, body=bytes(body))
        self.history.append(event)
        if isinstance(event.method, (spec.Basic.Ack, spec.Basic.Nack)):
            assert event.channel in self.confirms, f"{event} on a channel that selected no confirms"
            self.confirms[event.channel].answer(event.method)
        else:
            self._unread.append(event)
        return event


def _sasl_response(mechanism, user, password):
    if mechanism == "AMQPLAIN":
        table = []
        data.encode_table(table, {"LOGIN": user, "PASSWORD": password})
        return b"".join(table[1:])  # without its length
    return f"\0{user}\0{password}" if mechanism == "PLAIN" else ""


def _refuse_close(event):
    assert not isinstance(event.method, (spec.Channel.Close, spec.Connection.Close)), event
