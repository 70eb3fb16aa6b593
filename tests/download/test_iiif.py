import json

import numpy as np
import pytest
from pyproj import Transformer

from bornage.download import download
from bornage.download.manifests import read_pictures
from bornage.errors import DownloadError, OutputError
from bornage.ingestion import describe_photo, open_scan
from bornage.patches.metadata import metadata_of

POINTS = {(50, 50): (6.10, 46.22), (650, 50): (6.16, 46.22), (50, 450): (6.10, 46.19)}


def annotation(service, east=0, scale=1):
    corners = " ".join(f"{x * scale},{y * scale}" for x, y in [(50, 50), (650, 50), (650, 450), (50, 450)])
    features = [
        {
            "properties": {"resourceCoords": [x * scale, y * scale]},
            "geometry": {"coordinates": [lon + east, lat]},
        }
        for (x, y), (lon, lat) in POINTS.items()
    ]
    source = {"id": service, "width": 700 * scale, "height": 500 * scale}
    target = {"source": source, "selector": {"value": f'<svg><polygon points="{corners}" /></svg>'}}
    return {
        "type": "Annotation",
        "motivation": "georeferencing",
        "target": target,
        "body": {"features": features},
    }


def canvas(service, **more):
    painting = {"body": {"service": [{"id": service}]}}
    return {"type": "Canvas", "width": 700, "height": 500, "items": [{"items": [painting]}], **more}


def read(path, server):
    with open_scan(path) as scan:
        rgb, shown = scan.read(scan.box)
    true = server.colours(np.arange(700)[None], np.arange(500)[:, None], 4)
    assert np.abs(rgb - true.astype(int))[shown].mean() < 2
    return shown


@pytest.mark.parametrize("version", [2, 3])
def test_a_picture_is_put_together_from_the_servers_own_tiles(server, tmp_path, version):
    download(f"{server.url}/iiif{version}/plans%2F12.jp2/info.json?key=k", tmp_path, rate=1000)
    assert read(tmp_path / "plans_12.tif", server).all()
    assert sum(path.endswith("default.jpg?key=k") for path in server.asked) == 6


def test_annotations_place_mask_and_choose_sheets(server, tmp_path):
    notes = [annotation(f"{server.url}/iiif2/near", scale=2), annotation(f"{server.url}/iiif2/far", east=5)]
    (page := tmp_path / "page.json").write_text(json.dumps({"type": "AnnotationPage", "items": notes}))
    (received,) = download(str(page), tmp_path, area="6,46,7,47", rate=1000).received
    shown = read(received.path, server)
    assert shown[50:450, 50:650].all()
    assert shown.sum() == 600 * 400
    place = describe_photo(tmp_path / "near.tif").georeference
    degrees = Transformer.from_crs(place.crs, 4326, always_xy=True).transform(*place.to_map([*POINTS]).T)
    assert np.transpose(degrees) == pytest.approx(np.array([*POINTS.values()]))
    download(str(page), tmp_path / "whole", sheets=["near"], mask=False, rate=1000)
    assert read(tmp_path / "whole/near.tif", server).all()


def test_a_manifest_gives_each_canvas_and_one_that_fails_is_named(server, tmp_path):
    notes = [{"items": [annotation("the canvas")]}]
    canvases = [canvas(f"{server.url}/iiif3/a", annotations=notes), canvas(f"{server.url}/gone/b")]
    server.documents["/manifest"] = {"type": "Manifest", "navDate": "1852-01-01T00:00:00Z", "items": canvases}
    result = download(f"{server.url}/manifest", tmp_path, rate=1000)
    assert result.failures == ["b: 127.0.0.1 has no such thing (status 404)"]
    assert describe_photo(tmp_path / "a.tif").georeference.crs == "EPSG:3857"
    assert metadata_of(tmp_path / "a.tif", None).published == 1852


def test_a_corrected_annotation_is_not_taken_for_the_old_one(server, tmp_path):
    (note := tmp_path / "note.json").write_text(json.dumps(annotation(f"{server.url}/iiif2/a")))
    download(note, tmp_path, rate=1000)
    assert not download(note, tmp_path, rate=1000).received[0].is_new
    note.write_text(json.dumps(annotation(f"{server.url}/iiif2/a", east=0.001)))
    with pytest.raises(OutputError, match="exists already"):
        download(note, tmp_path, rate=1000)


def test_an_area_finds_the_maps_behind_an_atlass_title_pages(server, tmp_path):
    pages = [canvas(f"{server.url}/iiif3/{name}") for name in "abc"]
    pages.append(canvas(f"{server.url}/iiif3/map", annotations=[{"items": [annotation("the canvas")]}]))
    server.documents["/manifest"] = {"type": "Manifest", "items": pages}
    result = download(f"{server.url}/manifest", tmp_path, area="6,46,7,47", rate=1000, dry_run=True)
    assert ([each.listing.name for each in result.planned], len(result.failures)) == (["map"], 3)


def test_an_index_names_each_sheets_annotation(server, tmp_path):
    server.documents["/notes/7"] = annotation(f"{server.url}/iiif2/x")
    shape = {"type": "Polygon", "coordinates": [[[6, 46], [7, 46], [7, 47], [6, 46]]]}
    feature = {"type": "Feature", "geometry": shape, "properties": {"IMAGE": 7, "PUB_END": "1900"}}
    (index := tmp_path / "index.json").write_text(
        json.dumps({"type": "FeatureCollection", "features": [feature]})
    )
    download(server.url + "/notes/{IMAGE}", tmp_path, index=index, rate=1000)
    assert metadata_of(tmp_path / "map_7.tif", None).published == 1900


@pytest.mark.parametrize(
    "document",
    [
        [],
        {},
        {"type": "Manifest", "items": [3]},
        annotation("file:///tile"),
        {"motivation": "georeferencing"},
    ],
)
def test_other_documents_are_refused(server, tmp_path, document):
    server.documents["/odd"] = document
    with pytest.raises(DownloadError):
        download(f"{server.url}/odd", tmp_path, retries=0)
    assert server.asked == ["/odd"]


def test_real_documents_are_understood(shared):
    """They are only read: with no client, nothing can be fetched."""
    folder = shared / "patches/mapreader-files/test-fixtures"
    pages = read_pictures(str(folder / "manifest2.json"), None)
    assert (len(pages), pages[1].listing.published) == (2, 1927)
    assert pages[1].listing.title.endswith("Page 2")
    for name in ("annotation3.json", "annotationpage3.json"):
        first = read_pictures(str(folder / name), None)[0]
        assert (first.size, first.points.shape, first.neatline.shape) == ((5240, 3994), (3, 4), (4, 2))
