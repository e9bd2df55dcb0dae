"""PROXY_PORT BROKER_PORT QUEUE early|late: the jobs of test_frameworks.py, with Celery."""

import sys

from celery import Celery

ATTEMPTS = 4

proxy_port, broker_port, queue, ack = sys.argv[1:]
app = Celery(broker=f"amqp://127.0.0.1:{proxy_port}")
app.conf.update(task_default_queue=queue, task_default_exchange="amq.direct",
                task_acks_late=ack == "late", worker_enable_remote_control=False,
                worker_redirect_stdouts=False, broker_transport_options={"confirm_publish": True})


@app.task(bind=True, name="work")
def work(task):
    attempt = task.request.retries + 1
    print(task.request.id, attempt, flush=True)
    if attempt < ATTEMPTS:
        raise task.retry(countdown=0)


for job in ("own-1", "own-1", "own-2", "own-2"):
    work.apply_async(task_id=job)
with app.connection_for_write(f"amqp://127.0.0.1:{broker_port}") as direct:
    for job in ("foreign-1", "foreign-2"):
        work.apply_async(task_id=job, connection=direct)
app.worker_main(["--quiet", "worker", "--pool=solo", "--without-gossip", "--without-mingle"])
