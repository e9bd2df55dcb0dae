"""flood.js, with aio-pika, which makes up an id for a message that has none."""

import asyncio
import sys

import aio_pika


async def publish(channel, number, queue, message_id):
    message = aio_pika.Message(str(number).encode(), delivery_mode=2,
                               message_id=None if message_id == "-" else message_id)
    try:
        await channel.default_exchange.publish(message, queue)
        print(number, "ack")
    except aio_pika.exceptions.DeliveryError:
        print(number, "nack")


async def main():
    async with await aio_pika.connect(host="127.0.0.1", port=int(sys.argv[1])) as connection:
        channel = await connection.channel()
        await asyncio.gather(*(publish(channel, number, *line.split())
                               for number, line in enumerate(sys.stdin, 1)))


asyncio.run(main())
