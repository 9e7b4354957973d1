"""A client of the native protocol, on the standard library alone: see docs/native-protocol.md."""

import os
import socket
import struct
from collections import deque
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

OPEN, CLOSE, DECLARE_EXCHANGE, DELETE_EXCHANGE, DECLARE_QUEUE, DELETE_QUEUE, BIND = range(1, 8)
PUBLISH, SUBSCRIBE, ACK, DELIVERY, CANCEL = range(0x09, 0x0E)
CLOSED, CANCELLED = 0x10, 0x11
CHANNEL, DURABLE, NO_FLAGS, NO_ARGUMENTS, PERSISTENT = 1, b"\1", b"\0", bytes(4), b"\x10\0\2"


def name(text: str) -> bytes:
    return bytes([len(text.encode())]) + text.encode()


def blob(data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + data


class BrokerError(Exception):
    def __init__(self, fields: bytes) -> None:
        self.status = int.from_bytes(fields[:2])
        super().__init__(f"{self.status} {fields[2:].decode()}")


class Delivery(NamedTuple):
    key: str
    id: str
    body: bytes


class Client:
    """One channel, without heartbeats, that waits for each response."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self.socket = socket.create_connection((parts.hostname, parts.port or 5672))
        self.input = self.socket.makefile("rb")
        self.deliveries: deque[Delivery] = deque()
        self.last_id = 0
        vhost, user = unquote(parts.path[1:]) or "/", unquote(parts.username or "guest")
        password = unquote(parts.password or "guest").encode()
        self.call(OPEN, struct.pack(">HH", 1, 0), name(vhost), name(user), blob(password), name(""))

    def call(self, kind: int, *fields: bytes) -> bytes:
        """Send a request, and return its result."""
        self.last_id = self.last_id % 0xFFFFFFFF + 1
        request = struct.pack(">HI", CHANNEL, self.last_id) + b"".join(fields)
        self.socket.sendall(struct.pack(">I", kind) + blob(request))
        while (frame := self.read())[:2] != (kind, self.last_id):
            pass
        if frame[2][:2] != b"\0\0":
            raise BrokerError(frame[2])
        return frame[2][2:]

    def read(self) -> tuple[int, int, bytes]:
        """Return the next frame's type, id and fields. A delivery is kept for receive."""
        kind, length, _, frame_id = struct.unpack(">IIHI", self.take(14))
        fields = self.take(length - 6)
        if kind in (CLOSED, CANCELLED):
            raise BrokerError(fields)
        if kind == DELIVERY:
            names, at = [], 1  # past the flags
            for _ in ("exchange", "key", "id"):
                names.append(fields[at + 1 : at + 1 + fields[at]].decode(errors="replace"))
                at += 1 + fields[at]
            at += 4 + int.from_bytes(fields[at : at + 4])  # past the properties
            self.deliveries.append(Delivery(names[1], names[2], fields[at:]))
        return kind, frame_id, fields

    def take(self, size: int) -> bytes:
        if len(data := self.input.read(size)) < size:
            raise ConnectionError("the broker hung up")
        return data

    def publish(self, exchange: str, key: str, body: bytes) -> bool:
        """Return, once the message is on disk, whether a queue took it."""
        result = self.call(PUBLISH, name(exchange), name(key), name(""), blob(PERSISTENT), body)
        return not result[4] & 1

    def receive(self) -> Delivery:
        while not self.deliveries:
            self.read()
        return self.deliveries.popleft()

    def close(self) -> None:
        self.call(CLOSE)
        self.input.close()
        self.socket.close()


if __name__ == "__main__":
    client = Client(os.environ.get("AMQP_URL", "amqp://localhost"))
    exchange, queue = name("example.events"), name("example.orders")
    client.call(DECLARE_EXCHANGE, exchange, name("topic"), DURABLE, NO_ARGUMENTS)
    client.call(DECLARE_QUEUE, queue, DURABLE, NO_ARGUMENTS)
    client.call(BIND, queue, exchange, name("order.*"), NO_ARGUMENTS)
    try:
        client.call(BIND, queue, exchange, name("#.#"), NO_ARGUMENTS)
    except BrokerError as error:
        print("binding #.# got status", error.status)
    subscription, prefetch = struct.pack(">I", 7), struct.pack(">H", 1)
    client.call(SUBSCRIBE, subscription, queue, NO_FLAGS, prefetch, NO_ARGUMENTS)
    for key in ("order.paid", "user.joined", "order.shipped"):
        print(key, "was", "queued" if client.publish("example.events", key, b"17") else "dropped")
    for _ in range(2):
        delivery = client.receive()
        print("got", delivery.key, delivery.body.decode())
        client.call(ACK, queue, name(delivery.id), NO_FLAGS)
    client.call(CANCEL, subscription)
    result = client.call(DELETE_QUEUE, queue, NO_FLAGS)
    print("left", int.from_bytes(result[1 + result[0] :][:8]))
    client.call(DELETE_EXCHANGE, exchange, NO_FLAGS)
    client.close()
