"""A TCP relay that records, holds and cuts traffic. Up is towards the server."""

import contextlib
import socket
import threading
import time

from harness.frames import decode_all
from harness.system import HOST, free_port, wait_until

MAX_HELD = 64 << 20  # past this a held stream stops reading


class Stream:
    """One direction of one connection. `data` is all that was read, passed on or not."""

    def __init__(self, source, sink, record):
        self.data = bytearray()
        self.held = bytearray()
        self.ended = False
        self.delay = 0  # seconds, for each read
        self._source, self._sink, self._record = source, sink, record
        self._holding = False
        self._changed = threading.Condition()
        self.thread = threading.Thread(target=self._relay, daemon=True)

    def hold(self):
        """Keeps back what comes from now on, the end of the stream too."""
        with self._changed:
            self._holding = True

    def release(self, lose_held=False):
        with self._changed:
            if lose_held:
                self.held.clear()
            self._holding = False
            self._flush()
            self._changed.notify()

    def frames(self):
        return decode_all(bytes(self.data))

    def methods(self, kind=object):
        """The methods of one class that were read, such as pika.spec.Basic.Publish."""
        return [frame.method for frame in self.frames()
                if hasattr(frame, "method") and isinstance(frame.method, kind)]

    def wait_for(self, kind, count=1):
        wait_until(lambda: len(self.methods(kind)) >= count, f"{count} of {kind.NAME} on the link")

    def wait_for_bytes(self, wanted):
        wait_until(lambda: wanted in self.data, f"{wanted!r} on the link")

    def wait_for_end(self):
        wait_until(lambda: self.ended, "the end of the stream")

    def _relay(self):
        while not self.ended:
            try:
                chunk = self._source.recv(1 << 18)
            except OSError:
                chunk = b""
            if self.delay:
                time.sleep(self.delay)
            with self._changed:
                self.held += chunk
                if self._record:
                    self.data += chunk
                self.ended = not chunk
                if not self._holding:
                    self._flush()
                self._changed.wait_for(lambda: len(self.held) < MAX_HELD)

    def _flush(self):
        with contextlib.suppress(OSError):
            self._sink.sendall(self.held)
            if self.ended:
                self._sink.shutdown(socket.SHUT_WR)
        self.held.clear()


class Pipe:
    """One connection through a link."""

    def __init__(self, client, server, record):
        self._sockets = (client, server)
        self.up, self.down = Stream(client, server, record), Stream(server, client, record)
        for end in self._sockets:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def start(self):
        self.up.thread.start()
        self.down.thread.start()

    def cut(self):
        """Closes both ends. What was held is lost."""
        for end in self._sockets:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        for stream in (self.up, self.down):
            stream.release()
            stream.thread.join()
        for end in self._sockets:
            end.close()


class Link:
    """Listens on `port` and relays to `target_port`. `pipes` lists its connections in order."""

    def __init__(self, target_port, record=True):
        self.target_port, self.port = target_port, free_port()
        self.url = f"amqp://{HOST}:{self.port}"
        self.pipes = []
        self._record = record
        self._lock = threading.Lock()
        self._listener = socket.create_server((HOST, self.port))
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    @property
    def last(self):
        return wait_until(lambda: self.pipes, "a connection to the link")[-1]

    def cut(self):
        """Cuts every connection. New ones are still taken."""
        with self._lock:
            for pipe in self.pipes:
                pipe.cut()

    def close(self):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        self.cut()

    def _accept(self):
        while True:
            try:
                client, _ = self._listener.accept()
            except OSError:
                return
            try:
                server = socket.create_connection((HOST, self.target_port))
            except OSError:
                client.close()
                continue
            with self._lock:
                self.pipes.append(Pipe(client, server, self._record))
                self.pipes[-1].start()
