"""The Celery application that celery_workers.py runs, on classic or quorum queues."""

import os
import time

from celery import Celery, Task
from celery.exceptions import Reject
from kombu import Exchange, Queue

PREFIX = os.environ["INTEROP_PREFIX"]
QUEUE_TYPE = os.environ["INTEROP_QUEUE_TYPE"]
MAIL, REPORTS, VIDEO = QUEUES = [f"{PREFIX}.{name}" for name in ("mail", "reports", "video")]

app = Celery("interop", broker=os.environ["AMQP_URL"], backend="rpc://")
app.conf.update(
    broker_transport_options={"confirm_publish": True},
    control_exchange=PREFIX,
    event_exchange=f"{PREFIX}.events",
    task_acks_late=True,
    task_default_queue=MAIL,
    task_queues=[
        Queue(name, Exchange(PREFIX, "topic"), name, queue_arguments={"x-queue-type": QUEUE_TYPE})
        for name in QUEUES
    ],
    worker_prefetch_multiplier=1,
)


@app.task
def add(x: int, y: int) -> int:
    return x + y


@app.task
def divide(x: int, y: int) -> float:
    return x / y


@app.task
def clock() -> float:
    return time.time()


@app.task
def wait_for_file(path: str) -> None:
    while not os.path.exists(path):
        time.sleep(0.02)


@app.task(bind=True)
def worker_name(task: Task) -> str:
    return str(task.request.hostname)


@app.task(bind=True)
def succeed_on_second_retry(task: Task) -> int:
    if task.request.retries < 2:
        raise task.retry(countdown=1)
    return int(task.request.retries)


@app.task(bind=True)
def requeue_once(task: Task) -> str:
    if not task.request.delivery_info["redelivered"]:
        raise Reject(requeue=True)
    return "redelivered"
