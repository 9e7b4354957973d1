"""What pika programs rely on: field types, returns, nacks, errors and heartbeats."""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal

import pika
from pika.adapters.blocking_connection import BlockingChannel
from pika.exceptions import (
    ChannelClosedByBroker,
    NackError,
    ProbableAuthenticationError,
    UnroutableError,
)


@contextmanager
def raises(kind: type[Exception], text: str = "") -> Iterator[None]:
    try:
        yield
    except kind as error:
        if text not in repr(error):
            raise
    else:
        raise AssertionError(f"no {kind.__name__}")


def broker() -> pika.URLParameters:
    return pika.URLParameters(os.environ["AMQP_URL"])


def private_queue(channel: BlockingChannel, arguments: dict[str, object] | None = None) -> str:
    return str(channel.queue_declare("", exclusive=True, arguments=arguments).method.queue)


def properties_and_bodies_survive(channel: BlockingChannel) -> None:
    queue = private_queue(channel)
    sent = pika.BasicProperties(
        content_type="application/octet-stream",
        content_encoding="identity",
        delivery_mode=2,
        priority=4,
        correlation_id="c",
        reply_to="r",
        expiration="600000",
        message_id="m",
        timestamp=1_700_000_000,
        type="t",
        user_id=broker().credentials.username,
        app_id="a",
        headers={
            "text": "lièvre",
            "bytes": b"\xff\x00",
            "flag": True,
            "int": -7,
            "long": 1 << 40,
            "decimal": Decimal("3.14"),
            "time": datetime(2024, 2, 29, 12),
            "nothing": None,
            "nested": {"list": [1, "two", {"three": 3}]},
        },
    )
    for size in (0, 1, 3_000_000):
        body = random.randbytes(size)
        channel.basic_publish("", queue, body, sent)
        _, properties, received = channel.basic_get(queue, auto_ack=True)
        assert vars(properties) == vars(sent), properties
        assert received == body, size


def refusals_reach_the_publisher(channel: BlockingChannel) -> None:
    queue = private_queue(channel, {"x-max-length": 1, "x-overflow": "reject-publish"})
    channel.confirm_delivery()
    with raises(UnroutableError):
        channel.basic_publish("amq.direct", queue, "unbound", mandatory=True)
    channel.basic_publish("", queue, "fits")
    with raises(NackError):
        channel.basic_publish("", queue, "overflows")
    assert channel.basic_get(queue, auto_ack=True)[2] == b"fits"


def errors_close_only_their_channel(channel: BlockingChannel) -> None:
    queue = private_queue(channel, {"x-message-ttl": 60_000})
    with raises(ChannelClosedByBroker, "NOT_FOUND - no queue 'interop.missing'"):
        channel.connection.channel().queue_declare("interop.missing", passive=True)
    with raises(ChannelClosedByBroker, "PRECONDITION_FAILED - inequivalent arg 'durable'"):
        channel.connection.channel().exchange_declare("amq.topic", "topic", durable=False)
    with pika.BlockingConnection(broker()) as other:
        with raises(ChannelClosedByBroker, "RESOURCE_LOCKED"):
            other.channel().basic_get(queue)
    channel.queue_declare(queue, passive=True)


def deleting_a_queue_cancels_its_consumer(channel: BlockingChannel) -> None:
    queue = private_queue(channel)
    for method, _, _ in channel.consume(queue, inactivity_timeout=0.05):
        assert method is None
        channel.connection.channel().queue_delete(queue)
    assert channel.is_open


def a_wrong_password_is_named(_: BlockingChannel) -> None:
    parameters = broker()
    parameters.credentials = pika.PlainCredentials(parameters.credentials.username, "mistyped")
    with raises(ProbableAuthenticationError, "ACCESS_REFUSED"):
        pika.BlockingConnection(parameters)


def heartbeats_keep_an_idle_connection(_: BlockingChannel) -> None:
    parameters = broker()
    parameters.heartbeat = 1
    with pika.BlockingConnection(parameters) as connection:
        connection.sleep(4)
        private_queue(connection.channel())


def main() -> None:
    for check in (
        properties_and_bodies_survive,
        refusals_reach_the_publisher,
        errors_close_only_their_channel,
        deleting_a_queue_cancels_its_consumer,
        a_wrong_password_is_named,
        heartbeats_keep_an_idle_connection,
    ):
        with pika.BlockingConnection(broker()) as connection:
            check(connection.channel())
        print("ok", check.__name__, flush=True)


if __name__ == "__main__":
    main()
