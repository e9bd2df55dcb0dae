"""AMQP 0-9-1 frames to and from bytes, on pika's codec."""

import struct
from typing import NamedTuple

from pika import frame, spec

PROTOCOL_HEADER = b"AMQP\x00\x00\x09\x01"
HEARTBEAT = frame.Heartbeat().marshal()
FRAME_MAX = 131072
FRAME_OVERHEAD = 8


class UnknownMethod(NamedTuple):
    """A method frame that pika has no class for."""
    channel_number: int
    payload: bytes


def raw_frame(kind, channel, payload):
    return struct.pack(">BHI", kind, channel, len(payload)) + payload + b"\xce"


def method_frame(channel, method):
    return frame.Method(channel, method).marshal()


def publish_frames(channel, routing_key, body=b"", exchange="", mandatory=False, **properties):
    """A list: the method, the header and the body frames. Properties go by pika's names."""
    step = FRAME_MAX - FRAME_OVERHEAD
    publish = spec.Basic.Publish(exchange=exchange, routing_key=routing_key, mandatory=mandatory)
    return [method_frame(channel, publish),
            frame.Header(channel, len(body), spec.BasicProperties(**properties)).marshal(),
            *(raw_frame(spec.FRAME_BODY, channel, body[start:start + step])
              for start in range(0, len(body), step))]


def frame_size(data, start=0):
    """The size of the frame at `start`, or 0 if it has not all come."""
    if len(data) - start < FRAME_OVERHEAD:
        return 0
    if data.startswith(b"AMQP", start):
        return len(PROTOCOL_HEADER)
    size = struct.unpack_from(">I", data, start + 3)[0] + FRAME_OVERHEAD
    return size if start + size <= len(data) else 0


def decode(data):
    """One whole frame as an object of pika.frame."""
    if data[0] == spec.FRAME_METHOD and int.from_bytes(data[7:11], "big") not in spec.methods:
        return UnknownMethod(int.from_bytes(data[1:3], "big"), data[7:-1])
    return frame.decode_frame(data)[1]


def decode_all(data):
    frames, start = [], 0
    while size := frame_size(data, start):
        frames.append(decode(data[start:start + size]))
        start += size
    return frames
