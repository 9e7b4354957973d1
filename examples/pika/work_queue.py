"""A durable work queue: jobs are confirmed, and outlive a worker that quits."""

import os

import pika

QUEUE = "example.thumbnails"
PHOTOS = ["cat.jpg", "dog.jpg", "hare.jpg"]
BROKER = pika.URLParameters(os.environ.get("AMQP_URL", "amqp://localhost"))

with pika.BlockingConnection(BROKER) as producer:
    channel = producer.channel()
    channel.queue_declare(QUEUE, durable=True)
    channel.confirm_delivery()
    persistent = pika.BasicProperties(delivery_mode=2)
    for photo in PHOTOS:
        # This returns once the job is on disk, and raises if the broker refuses it.
        channel.basic_publish("", QUEUE, photo, persistent, mandatory=True)
    print("queued", channel.queue_declare(QUEUE, passive=True).method.message_count)

with pika.BlockingConnection(BROKER) as quitter:
    _, _, body = quitter.channel().basic_get(QUEUE)
    print("took", body.decode(), "and quit without an ack")

with pika.BlockingConnection(BROKER) as worker:
    channel = worker.channel()
    channel.basic_qos(prefetch_count=1)
    for method, _, body in channel.consume(QUEUE, inactivity_timeout=1):
        if method is None:
            break
        print("resized", body.decode() + (" (redelivered)" if method.redelivered else ""))
        channel.basic_ack(method.delivery_tag)
    channel.cancel()
    print("left", channel.queue_delete(QUEUE).method.message_count)
