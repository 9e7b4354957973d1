"""Runs two real Celery workers and checks their work. The argument is the queue type."""

import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

# The application reads these as it loads, here and in the workers.
os.environ["INTEROP_PREFIX"] = f"interop-{uuid.uuid4().hex}"
os.environ["INTEROP_QUEUE_TYPE"] = sys.argv[1]

import celery_tasks as tasks
from celery import chain, group
from celery.app.control import Inspect
from celery_tasks import MAIL, PREFIX, QUEUE_TYPE, QUEUES, REPORTS, VIDEO, app

PATIENCE_SECONDS = 30
WORKERS = {"office@interop": [MAIL, REPORTS], "studio@interop": [VIDEO]}
OFFICE, STUDIO = WORKERS


def inspect(*workers: str) -> Inspect:
    return app.control.inspect(list(workers), timeout=2)


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


@contextmanager
def worker(name: str) -> Iterator[None]:
    command = [sys.executable, "-m", "celery", "--quiet", "--app=celery_tasks", "worker"]
    command += [f"--hostname={name}", "--concurrency=1", "--queues=" + ",".join(WORKERS[name])]
    process = subprocess.Popen(command, cwd=Path(__file__).parent, stdout=sys.stderr)
    try:
        yield
    finally:
        process.terminate()
        status = process.wait()
    assert status == 0, f"{name} exited with {status}"


def inspect_sees_each_worker() -> None:
    eventually(lambda: len(inspect(*WORKERS).ping() or {}) == len(WORKERS))
    for name, queues in WORKERS.items():
        active = inspect(name).active_queues()[name]
        assert sorted(queue["name"] for queue in active) == queues, active
        assert tasks.add.name in inspect(name).registered()[name]


def tasks_reach_the_worker_for_their_queue() -> None:
    for name, queues in WORKERS.items():
        for queue in queues:
            assert tasks.worker_name.apply_async(queue=queue).get(PATIENCE_SECONDS) == name


def results_and_failures_come_back() -> None:
    sums = group(tasks.add.s(n, n).set(queue=QUEUES[n % 3]) for n in range(60))()
    assert sums.get(PATIENCE_SECONDS) == list(range(0, 120, 2))
    steps = chain(tasks.add.s(1, 2), tasks.add.s(3).set(queue=VIDEO), tasks.divide.s(4))
    assert steps().get(PATIENCE_SECONDS) == 1.5
    failure = tasks.divide.delay(1, 0).get(PATIENCE_SECONDS, propagate=False)
    assert isinstance(failure, ZeroDivisionError), failure


def tasks_are_retried_and_requeued() -> None:
    assert tasks.succeed_on_second_retry.delay().get(PATIENCE_SECONDS) == 2
    assert tasks.requeue_once.delay().get(PATIENCE_SECONDS) == "redelivered"


def waiting_tasks_do_not_stall_a_worker() -> None:
    """On classic queues the worker holds ETA tasks, and widens its prefetch for each.

    On quorum queues they wait in the broker, in a ladder of queues with TTLs.
    """
    # The ladder counts whole seconds, and Celery rounds a delay down.
    earliest = time.time() + 3
    later = [tasks.clock.apply_async(countdown=4) for _ in range(5)]
    assert tasks.clock.delay().get(PATIENCE_SECONDS) < earliest, "stalled behind ETA tasks"
    for result in later:
        assert result.get(PATIENCE_SECONDS) >= earliest, "ran before its ETA"


def a_busy_worker_takes_nothing_from_its_other_queue() -> None:
    with tempfile.TemporaryDirectory() as directory, app.connection() as connection:
        gate = Path(directory, "open")
        busy = tasks.wait_for_file.delay(str(gate))
        try:
            eventually(lambda: inspect(OFFICE).active()[OFFICE])
            waiting = tasks.add.apply_async((1, 1), queue=REPORTS)
            reserved = inspect(OFFICE).reserved()[OFFICE]
            ready = connection.channel().queue_declare(REPORTS, passive=True).message_count
            # RabbitMQ applies a channel's prefetch to classic queues only.
            assert QUEUE_TYPE == "quorum" or (reserved, ready) == ([], 1), (reserved, ready)
        finally:
            gate.touch()
        busy.get(PATIENCE_SECONDS)
        assert waiting.get(PATIENCE_SECONDS) == 2


def remove_topology() -> None:
    ladder = [f"celery_delayed_{level}" for level in range(28)] if QUEUE_TYPE == "quorum" else []
    exchanges = [PREFIX, f"{PREFIX}.events", f"{PREFIX}.pidbox", f"reply.{PREFIX}.pidbox"]
    with app.connection() as connection:
        channel = connection.channel()
        for queue in [*QUEUES, *ladder, app.backend.binding.name]:
            channel.queue_delete(queue)
        for exchange in [*exchanges, *ladder, "celery_delayed_delivery"]:
            channel.exchange_delete(exchange)


def main() -> None:
    try:
        with worker(OFFICE), worker(STUDIO):
            for check in (
                inspect_sees_each_worker,
                tasks_reach_the_worker_for_their_queue,
                results_and_failures_come_back,
                a_busy_worker_takes_nothing_from_its_other_queue,
                tasks_are_retried_and_requeued,
                waiting_tasks_do_not_stall_a_worker,
            ):
                check()
                print("ok", check.__name__, flush=True)
    finally:
        remove_topology()


if __name__ == "__main__":
    main()
