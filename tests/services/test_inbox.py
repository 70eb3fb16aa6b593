import io
import json

import pytest
from PIL import Image

from bornage_services.client.jobs import state_of
from bornage_services.errors import ServiceError
from cluster.inspection import layers_of
from cluster.waiting import until, within

ROOT = "s3://bornage-inbox/"


@pytest.fixture
def inbox(store):
    return store.of("bornage-inbox")


def jobs_of(client, key, count):
    """The oldest first, once there are so many."""

    def found():
        own = [job for job in client.jobs() if job.title == ROOT + key]
        return own[::-1] if len(own) >= count else None

    return until(found, f"job {count} of {key}")


def test_a_late_world_file_gives_a_job_that_takes_the_place_of_the_first(client, inbox, batch, tmp_path):
    Image.open(batch[0]).save(picture := io.BytesIO(), "png")
    inbox.put("canton/plan.png", picture.getvalue())
    first = client.wait(jobs_of(client, "canton/plan.png", 1)[0].job_id)
    assert "plan has no georeference yet, and lies in pixels" in first.result.warnings

    inbox.put("canton/plan.pgw", b"0.1\n0\n0\n-0.1\n2500000\n1120000\n")
    second = client.wait(jobs_of(client, "canton/plan.png", 2)[1].job_id)
    assert layers_of(*client.download(second.job_id, tmp_path / "new.gpkg"))["faces"].total_bounds[0] > 2e6
    until(lambda: client.get(first.job_id).superseded_by, "the mark")
    with pytest.raises(ServiceError, match=f"take job {second.job_id}"):
        client.download(first.job_id, tmp_path / "old.gpkg")
    assert client.download(first.job_id, tmp_path / "old.gpkg", superseded=True)

    # Without the world file, the result that it placed is no longer current.
    inbox.remove("canton/plan.pgw")
    third = client.wait(jobs_of(client, "canton/plan.png", 3)[2].job_id)
    assert "plan has no georeference yet, and lies in pixels" in third.result.warnings
    assert until(lambda: client.get(second.job_id).superseded_by, "the mark") == third.job_id

    # Neither the same bytes again nor a deleted job starts another.
    client.delete(third.job_id)
    inbox.put("canton/plan.png", picture.getvalue())
    inbox.put("canton/marker.tif", b"")
    jobs_of(client, "canton/marker.tif", 1)
    assert [job.job_id for job in jobs_of(client, "canton/plan.png", 1)] == [first.job_id, second.job_id]


def test_a_name_that_is_used_again_leaves_the_earlier_result_current(client, inbox):
    for count, colour in enumerate(("white", "ivory"), 1):
        Image.new("RGB", (64, 48), colour).save(picture := io.BytesIO(), "png")
        if count == 1:
            inbox.put("scanner/001.pgw", b"0.1\n0\n0\n-0.1\n2500000\n1120000\n")
        inbox.put("scanner/001.png", picture.getvalue())
        job = client.wait(jobs_of(client, "scanner/001.png", count)[-1].job_id)
    assert any(
        "001.pgw dates from the scan that had this name before" in each for each in job.result.warnings
    )
    assert [each.superseded_by for each in jobs_of(client, "scanner/001.png", 2)] == ["", ""]


def test_files_that_are_not_taken_are_named_until_they_go(client, inbox):
    files = {"batches/idle/1.tif": b"", "batches/idle/1.tfw": b"", "batches/idle/2.tif": b""}
    files |= {"idle/atlas.djvu": b"AT&TFORM", "idle/all.json": b"{}", "idle/Thumbs.db": b""}
    for key, content in files.items():
        inbox.put(key, content)

    def notices():
        next(client.jobs(page_size=1), None)
        return [each.removeprefix(ROOT) for each in client.inbox_notices if "idle/" in each]

    expected = [
        "batches/idle/1.tif is not taken, as no manifest names it. The same holds for 1 more in its folder.",
        "idle/all.json is not taken, as it is no scan, and no scan or manifest uses it.",
        "idle/atlas.djvu is not taken, as DjVu is not read; save it as TIFF.",
    ]
    assert within(60, lambda: notices() == expected), notices()
    inbox.remove(*files)
    until(lambda: not notices(), "the notices to go")


def test_a_manifest_waits_for_its_files_and_they_for_it(client, inbox, batch, tmp_path):
    inbox.upload("batches/Onex/1.tif", batch[0])
    manifest = {"scans": ["Onex/1.tif", "Onex\\2.tif"], "options": {"Scale": "1000", "red-numbers": "parcel"}}
    inbox.put("batches/Onex.job.json", json.dumps(manifest).encode("utf-16"))
    # Once a later file has its job, the manifest was seen and left waiting. It does so for only 30 s.
    inbox.put("later.tif", b"")
    within(10, lambda: any(job.title == f"{ROOT}later.tif" for job in client.jobs()))
    inbox.upload("batches/Onex/2.tif", batch[1])
    (job,) = jobs_of(client, "batches/Onex.job.json", 1)
    assert not client.wait(job.job_id).failed_sheets
    assert list(layers_of(*client.download(job.job_id, tmp_path / "out.gpkg"))["sheets"]["scale"]) == [
        1000,
        1000,
    ]
    assert [each.job_id for each in client.jobs() if "batches/" in each.title] == [job.job_id]


def test_a_mended_scan_is_the_only_one_traced_again(client, tracings, inbox, batch):
    inbox.upload("batches/mended/1.tif", batch[0])
    inbox.put("batches/mended/2.tif", b"")
    inbox.put("mended.job.json", b'{"scans": ["batches/mended"]}')
    assert len(client.wait(jobs_of(client, "mended.job.json", 1)[0].job_id).failed_sheets) == 1
    inbox.upload("batches/mended/2.tif", batch[1])
    job = client.wait(jobs_of(client, "mended.job.json", 2)[1].job_id)
    assert (state_of(job), job.progress.traced_count) == ("done", 2)
    assert tracings(job.job_id, 1) == 1


def test_an_option_that_tracing_does_not_use_has_nothing_traced_again(client, tracings, inbox, batch):
    inbox.upload("batches/stone/1.tif", batch[0])
    inbox.put("batches/stone/2.tif", b"")  # only a job that lacks a sheet keeps its tracings
    for count, markers in enumerate(("stone", "artificial"), 1):
        manifest = {"scans": ["batches/stone"], "options": {"markers": markers}}
        inbox.put("stone.job.json", json.dumps(manifest).encode())
        job = client.wait(jobs_of(client, "stone.job.json", count)[-1].job_id)
    assert (job.progress.traced_count, tracings(job.job_id, 0)) == (1, 0)


def test_a_manifest_takes_the_place_of_its_scans_own_jobs(client, inbox):
    inbox.put("early/1.tif", b"")
    (single,) = jobs_of(client, "early/1.tif", 1)
    inbox.put("early/all.job.json", b'{"scans": ["."]}')
    (whole,) = jobs_of(client, "early/all.job.json", 1)
    assert until(lambda: client.get(single.job_id).superseded_by, "the mark") == whole.job_id


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("typo", b'{"scans": ["a.tif"], "options": {"scal": 500}}', 'no field named "scal"'),
        ("escape", b'{"scans": ["../private/a.tif"]}', "no object of an allowed bucket"),
    ],
)
def test_a_bad_manifest_is_a_failed_job(client, inbox, name, content, cause):
    inbox.put(f"{name}.job.json", content)
    job = client.wait(jobs_of(client, f"{name}.job.json", 1)[0].job_id)
    assert state_of(job) == "failed"
    assert cause in job.cause
