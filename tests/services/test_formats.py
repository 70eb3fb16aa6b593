"""The cluster takes the scans that the command takes."""

import io
from itertools import product

import pillow_avif  # noqa: F401
import pytest
from PIL import Image

from bornage_services.jobs.atlases import AtlasCache
from bornage_services.jobs.inputs import Inputs
from bornage_services.runtime.store import MissingError
from bornage_services.v1.files_pb2 import Delivery
from cluster.inspection import layers_of, settings_of
from cluster.waiting import until
from tests.services.test_inbox import jobs_of

PAGE = Image.new("RGB", (64, 48), "white")
WORLD_FILE = "0.1\n0\n0\n-0.1\n%d\n1120000\n"


def saved(kind, pages=1):
    PAGE.save(
        stream := io.BytesIO(), kind, **{"save_all": True, "append_images": [PAGE]} if pages > 1 else {}
    )
    return stream.getvalue()


@pytest.fixture
def sheets_of(client, tmp_path):
    def sheets_of(job):
        job = client.wait(job.job_id)
        assert not job.failed_sheets and not job.cause
        (result, *_) = client.download(job.job_id, tmp_path / f"{job.job_id}.gpkg")
        return layers_of(result)["sheets"].set_index("sheet"), job.result.warnings

    return sheets_of


def test_uploaded_pages_keep_their_own_side_files(client, sheets_of, tmp_path):
    (tmp_path / "atlas.pdf").write_bytes(saved("PDF", 2))
    for page in (1, 2):
        (tmp_path / f"atlas#{page}.wld").write_text(WORLD_FILE % (2_500_000 + 100 * page))
    sheets, _ = sheets_of(client.submit(tmp_path / "atlas.pdf", crs="EPSG:2056"))
    assert sheets.bounds["minx"].round().to_dict() == {"atlas#1": 2_500_100, "atlas#2": 2_500_200}


def test_a_folder_of_objects_goes_by_content(client, store, sheets_of):
    files = {
        "a.tif": saved("TIFF", 2),
        "0002": saved("AVIF"),
        "c.djvu": b"AT&TFORM",
        "more/d.webp": saved("WEBP"),
    }
    for name, content in files.items():
        store.of("archive").put(f"formats/{name}", content)
    sheets, warnings = sheets_of(client.submit("s3://archive/formats/"))
    assert set(sheets.index) == {"a#1", "a#2", "0002"}
    assert "c.djvu, as DjVu" in warnings[0] and "formats/more, which --recursive" in warnings[1]
    assert "d" in sheets_of(client.submit("s3://archive/formats/", recursive=True))[0].index
    assert list(sheets_of(client.submit("s3://archive/formats/a#2.tif"))[0].index) == ["a#2"]


def test_atlases_whose_pages_take_turns_are_each_downloaded_once(cluster, store, monkeypatch):
    for name in "abcde":
        store.of("archive").put(f"atlases/{name}.pdf", saved("PDF", 2))
    downloads, download = [], type(store).download
    monkeypatch.setattr(type(store), "download", lambda *given: downloads.append(download(*given)))
    for page, name in product((1, 2), "abcde"):
        with Inputs(store, settings_of(cluster), "", Delivery()).workspace() as workspace:
            workspace.fetch_scan(f"s3://archive/atlases/{name}#{page}.pdf")
    assert len(downloads) == 5


def test_the_copy_of_an_atlas_goes_for_want_of_room_or_of_use(store, tmp_path):
    archive, cache = store.of("archive"), AtlasCache(idle_s=2)
    for name in "ab":
        archive.put(f"copies/{name}", b"pages")
        cache.link(archive, f"copies/{name}", "", 5, tmp_path / name, most_bytes=9)
    assert (tmp_path / "a").stat().st_nlink == 1
    until(lambda: (tmp_path / "b").stat().st_nlink == 1, "the idle copy to go")
    archive.clear("copies/")
    with pytest.raises(MissingError):
        cache.link(archive, "copies/b", "", 5, tmp_path / "again", most_bytes=9)


def test_the_inbox_makes_one_job_of_a_files_pages(client, store, sheets_of):
    inbox = store.of("bornage-inbox")
    inbox.put("pages/atlas.scan", saved("PDF", 2))
    assert len(sheets_of(jobs_of(client, "pages/atlas.scan", 1)[0])[0]) == 2
    inbox.put("pages/atlas#2.wld", (WORLD_FILE % 2_500_000).encode())
    assert jobs_of(client, "pages/atlas.scan", 2)
