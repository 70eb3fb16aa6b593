"""Faults that fail nothing, and work that is given up."""

from bornage_services.client.jobs import state_of
from bornage_services.runtime import keys
from bornage_services.runtime.tasks import MOST_TRIES
from bornage_services.v1.events_pb2 import STEP_VECTORIZATION, DeadLetter, Task
from cluster import faults
from cluster.inspection import events, send
from cluster.waiting import until


def dead_letters(cluster):
    return [DeadLetter.FromString(each.value) for each in events(cluster, "dead-letters")]


def test_the_short_fault_run(cluster, tmp_path):
    jobs, wrong = faults.run(cluster, tmp_path, faults.SHORT)
    assert jobs >= 10
    assert wrong == []


def test_work_that_keeps_killing_its_worker_fails_its_sheet_alone(cluster, client, store, batch):
    assert cluster.stop("vectorization") == 0
    job_id = client.submit(batch).job_id
    deadly = Task(job_id=job_id, attempt=1, step=STEP_VECTORIZATION, sheet=1)
    for number in range(MOST_TRIES):  # what so many deaths leave
        store.put(f"{keys.tries(deadly)}{number + 1}")
    for number in (1, 3):  # the other sheet's second try was withdrawn
        store.put(f"{keys.tries(keys.at(deadly, STEP_VECTORIZATION, 0))}{number}", b"it failed")
    cluster.start("vectorization")
    job = client.wait(job_id)
    (failed,) = job.failed_sheets
    assert (state_of(job), job.progress.traced_count, failed.scan) == ("done", 1, str(batch[1]))
    assert "vectorization failed 5 times, the last time with: it killed its worker" in failed.cause
    assert deadly in [each.task for each in dead_letters(cluster)]
    client.retry(job_id)
    assert not client.wait(job_id).failed_sheets


def test_an_unreadable_event_is_a_dead_letter(cluster):
    send(cluster, [("bornage.ocr", 0, b"\xff no task"), ("bornage.progress", 0, b"")])

    def given_up():
        return {(each.topic, each.event) for each in dead_letters(cluster)}

    until(lambda: {("bornage.ocr", b"\xff no task"), ("bornage.progress", b"")} <= given_up(), "two letters")
    assert cluster.pid("ocr")
