"""Sends one task three times, or works on it. The task retries itself twice."""

import sys

from celery import Celery

role, url, queue = sys.argv[1:]
app = Celery(broker=url, backend="rpc://")
app.conf.update(task_default_queue=queue, task_track_started=True,
                worker_enable_remote_control=False,
                broker_transport_options={"confirm_publish": True})
attempts = []


@app.task(bind=True, name="charge")
def charge(task):
    attempts.append(task.request.retries)
    if task.request.retries < 2:
        raise task.retry(countdown=0)
    return attempts


if role == "work":
    app.worker_main(["worker", "--pool=solo", "--without-gossip", "--without-mingle"])
else:
    results = [charge.apply_async(task_id="charge-1") for _ in range(3)]
    print("sent", flush=True)
    print(results[0].get(timeout=60))
