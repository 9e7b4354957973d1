"""Concurrent calls over direct reply-to, which needs no reply queue."""

import asyncio
import os
import uuid

import aio_pika
from aio_pika.abc import AbstractChannel, AbstractIncomingMessage

REQUESTS = "example.square"
REPLIES = "amq.rabbitmq.reply-to"


async def serve(channel: AbstractChannel) -> None:
    async def answer(request: AbstractIncomingMessage) -> None:
        async with request.process():
            square = int(request.body) ** 2
            reply = aio_pika.Message(b"%d" % square, correlation_id=request.correlation_id)
            await channel.default_exchange.publish(reply, str(request.reply_to), mandatory=False)

    requests = await channel.declare_queue(REQUESTS, exclusive=True)
    await requests.consume(answer)


async def ask(channel: AbstractChannel, numbers: list[int]) -> list[int]:
    pending: dict[str | None, asyncio.Future[int]] = {}

    async def resolve(reply: AbstractIncomingMessage) -> None:
        pending.pop(reply.correlation_id).set_result(int(reply.body))

    async def call(number: int) -> int:
        call_id = uuid.uuid4().hex
        result = pending[call_id] = asyncio.Future()
        request = aio_pika.Message(b"%d" % number, correlation_id=call_id, reply_to=REPLIES)
        await channel.default_exchange.publish(request, REQUESTS)
        return await result

    # Replies come to the channel that sent the request, which must consume first.
    replies = await channel.get_queue(REPLIES, ensure=False)
    await replies.consume(resolve, no_ack=True)
    return await asyncio.gather(*map(call, numbers))


async def main() -> None:
    url = os.environ.get("AMQP_URL", "amqp://localhost")
    async with await aio_pika.connect(url) as server, await aio_pika.connect(url) as client:
        await serve(await server.channel())
        print(await ask(await client.channel(), [1, 2, 3, 4, 5]))


asyncio.run(main())
