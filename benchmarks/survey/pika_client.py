"""Runs an errand of clients.go. Prints a line when connected, and then the messages' count."""

import os
import sys
import time

import pika

url, queue = sys.argv[1:3]
body_bytes, batch = int(sys.argv[3]), int(sys.argv[4])
careful, seconds = sys.argv[5] == "true", float(sys.argv[6])
filler = os.urandom(body_bytes - 8)
properties = pika.BasicProperties(delivery_mode=2 if careful else 1)
broker = pika.URLParameters(url)

with pika.BlockingConnection(broker) as source, pika.BlockingConnection(broker) as sink:
    publisher, consumer = source.channel(), sink.channel()
    if careful:
        publisher.confirm_delivery()  # each publish then waits for its confirm
        consumer.basic_qos(prefetch_count=batch)
    deliveries = consumer.consume(queue, auto_ack=not careful, inactivity_timeout=60)
    print("connected")
    count, end = 0, time.monotonic() + seconds
    while time.monotonic() < end:
        numbers = [number.to_bytes(8) for number in range(count, count + batch)]
        for number in numbers:
            publisher.basic_publish("", queue, number + filler, properties)
        for number in numbers:
            method, _, body = next(deliveries)
            if body is None or len(body) != body_bytes or not body.startswith(number):
                sys.exit(f"message {count} is missing or damaged")
            if careful:
                consumer.basic_ack(method.delivery_tag)
            count += 1
    print(count)
