"""The life of jobs."""

import json
import shutil
from pathlib import Path

import pytest
from grpc import StatusCode

from bornage_services.client.jobs import Client, state_of
from bornage_services.errors import ServiceError
from bornage_services.runtime import keys
from cluster.inspection import layers_of
from cluster.waiting import until


def refusal(call, *arguments, **keywords):
    with pytest.raises(ServiceError) as caught:
        call(*arguments, **keywords)
    return caught.value.code, str(caught.value)


def test_a_request_id_gives_one_job_until_it_is_deleted(client, batch, tmp_path):
    scan = shutil.copy(batch[0], tmp_path)
    first = client.submit(scan, request_id="night 1").job_id
    assert client.submit(scan, request_id="night 1").job_id == first
    assert refusal(client.submit, scan, request_id="night 1", scale=500)[0] == StatusCode.ALREADY_EXISTS
    shutil.copy(batch[1], scan)  # of the same size
    assert refusal(client.submit, scan, request_id="night 1")[0] == StatusCode.ALREADY_EXISTS
    client.delete(first)
    assert refusal(client.get, first)[0] == StatusCode.NOT_FOUND
    second = client.submit(scan, request_id="night 1").job_id
    assert second != first
    client.delete(second)


def test_failed_sheets_are_retried_together_and_the_others_kept(client, tracings, store, batch, tmp_path):
    archive = store.of("archive")
    archive.upload("Onex/a.tif", batch[0])
    archive.put("Onex/b.tif", batch[1].read_bytes()[:50_000])
    archive.put("Onex/deeper/c.tif", b"not in the folder itself")
    job = client.wait(client.submit(["s3://archive/Onex/", "s3://archive/late.tif"]).job_id)
    causes = {each.scan: each.cause for each in job.failed_sheets}
    assert (state_of(job), job.progress.traced_count, job.progress.failed_count) == ("done", 1, 2)
    assert causes["s3://archive/Onex/b.tif"].startswith("s3://archive/Onex/b.tif: the file is damaged")
    assert causes["s3://archive/late.tif"] == "s3://archive/late.tif: no such object"

    client.retry(job.job_id)
    assert state_of(client.cancel(job.job_id)) in ("cancelled", "done")
    assert len(layers_of(*client.download(job.job_id, tmp_path / "first.gpkg"))["sheets"]) == 1

    archive.upload("Onex/b.tif", batch[1])
    archive.upload("late.tif", batch[1])
    client.retry(job.job_id)
    job = client.wait(job.job_id)
    assert (state_of(job), job.attempt, list(job.failed_sheets)) == ("done", 3, [])
    assert list(
        layers_of(*client.download(job.job_id, tmp_path / "all.gpkg"))["sheets"]["sheet"].sort_values()
    ) == ["a", "b", "late"]
    assert tracings(job.job_id, 3) == 3
    assert refusal(client.retry, job.job_id)[0] == StatusCode.FAILED_PRECONDITION

    def objects():
        return sorted(each.key.rpartition("/")[2] for each in store.entries("") if job.job_id in each.key)

    until(lambda: objects() == sorted(["1", "2", "3", job.job_id, "result.gpkg"]), "the cleaning")


def test_a_table_that_cannot_be_read_fails_the_job_before_any_tracing(client, batch, tmp_path):
    (tmp_path / "scales.csv").write_text("file;scale\nstrip-0;huge\n")
    job = client.wait(client.submit(batch, sheets=tmp_path / "scales.csv").job_id)
    assert (state_of(job), job.progress.traced_count) == ("failed", 0)
    assert job.cause.startswith(f"{tmp_path}/scales.csv, row 2: 'huge' is no scale")
    assert job.cause in refusal(client.download, job.job_id, tmp_path / "out.gpkg")[1]


def test_jobs_are_listed_by_pages_newest_first(client):
    ids = [client.submit(f"s3://archive/absent-{index}.tif").job_id for index in range(5)]
    assert {state_of(client.wait(each)) for each in ids} == {"failed"}
    assert [job.job_id for job in client.jobs(page_size=2)][:5] == ids[::-1]
    assert [job.job_id for job in client.jobs("failed", page_size=3)][:5] == ids[::-1]
    assert not set(ids) & {job.job_id for job in client.jobs("done")}


def test_the_commands(remote, client, batch, tmp_path):
    (bad := tmp_path / "\x9b[31mbad.tif").write_bytes(b"II*\0")
    job_id = remote("submit", batch[0], bad, tmp_path / "absent.tif", "--detach").stdout.strip()
    done = remote("jobs", "download", job_id, "-o", tmp_path / "out.gpkg", status=3)
    assert "Sheets: 1," in done.stdout
    assert f"Left out: {tmp_path}/\\x9b[31mbad.tif: " in done.stderr
    assert "absent.tif: no such file" in done.stderr
    assert f"{job_id}  done " in remote("jobs", "--state", "done").stdout
    assert json.loads(remote("jobs", "--json", "get", job_id).stdout)["progress"]["failed_count"] == 2
    remote("jobs", "delete", job_id)
    assert f"there is no job '{job_id}'" in remote("jobs", "watch", job_id, status=1).stderr


def test_progress_is_told_in_order(cluster, batch):
    told = []
    with Client(cluster.address("ingestion"), progress=lambda _, *news: told.append(news)) as client:
        client.wait(client.submit(batch).job_id)
    shares = [share for stage, share in told if stage != "uploading"]
    assert (told[0][0], told[-1]) == ("uploading", ("done", 1))
    assert shares == sorted(shares)


def test_a_job_of_the_first_format_opens_whole(client, store, tmp_path):
    stored = Path(__file__).parents[1] / "stored" / "job-format-1"
    for path in sorted(
        stored.rglob("*"), reverse=True
    ):  # the record first, or the cleaner would take the rest
        if path.is_file():
            store.upload(path.relative_to(stored).as_posix(), path)
    (job_id,) = (path.name for path in (stored / keys.JOBS).iterdir())
    job = client.get(job_id)
    assert (state_of(job), job.title, job.progress.traced_count) == ("done", "corner.png", 1)
    assert [each.scan for each in job.failed_sheets] == ["empty.png"]
    client.download(job_id, tmp_path / "old.parquet")
    client.retry(job_id)
    again = client.wait(job_id)
    assert (state_of(again), again.attempt, again.failed_sheets) == ("done", 2, job.failed_sheets)
    assert (tmp_path / "old_faces.parquet").stat().st_size
    client.delete(job_id)
