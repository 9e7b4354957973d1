"""aio-pika's robust connection restores its topology and consumers, and loses no job."""

import asyncio
import os
import uuid

import aio_pika
from aio_pika.abc import AbstractIncomingMessage

JOBS = 20
PREFETCH = 5


async def main() -> None:
    name = f"interop.{uuid.uuid4().hex}"
    jobs: asyncio.Queue[AbstractIncomingMessage] = asyncio.Queue()
    events: asyncio.Queue[AbstractIncomingMessage] = asyncio.Queue()
    recovered = asyncio.Event()

    connection = await aio_pika.connect_robust(os.environ["AMQP_URL"], reconnect_interval=0.5)
    connection.reconnect_callbacks.add(lambda _: recovered.set())
    channel = await connection.channel()
    await channel.set_qos(prefetch_count=PREFETCH)
    exchange = await channel.declare_exchange(name, aio_pika.ExchangeType.TOPIC)
    work = await channel.declare_queue(name, durable=True)
    await work.bind(exchange, "job.*")
    await work.consume(jobs.put)
    listener = await channel.declare_queue(f"{name}.events", exclusive=True)
    await listener.bind(exchange, "event.#")
    await listener.consume(events.put, no_ack=True)

    for number in range(JOBS):
        message = aio_pika.Message(b"%d" % number, delivery_mode=aio_pika.DeliveryMode.PERSISTENT)
        await exchange.publish(message, "job.new")
    for _ in range(PREFETCH):
        await jobs.get()

    print("interrupt me", flush=True)
    await recovered.wait()

    for number in range(JOBS):
        job = await jobs.get()
        assert int(job.body) == number, (job.body, number)
        assert job.redelivered or number >= PREFETCH, f"job {number} is not marked redelivered"
        await job.ack()
    await exchange.publish(aio_pika.Message(b"back"), "event.recovered")
    assert (await events.get()).body == b"back"

    await work.delete(if_unused=False)
    await exchange.delete()
    await connection.close()


if __name__ == "__main__":
    asyncio.run(asyncio.wait_for(main(), 60))
