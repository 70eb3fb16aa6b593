import json

import numpy as np
import pytest
from pyproj import Transformer

from bornage.download import download
from bornage.download.manifests import read_images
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
    assert ([each.info.name for each in result.planned], len(result.failures)) == (["map"], 3)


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
    pages = read_images(str(folder / "manifest2.json"), None)
    assert (len(pages), pages[1].info.published) == (2, 1927)
    assert pages[1].info.title.endswith("Page 2")
    for name in ("annotation3.json", "annotationpage3.json"):
        first = read_images(str(folder / name), None)[0]
        assert (first.size, first.points.shape, first.neatline.shape) == ((5240, 3994), (3, 4), (4, 2))


def is_placed(path):
    """Whether the control points and the mask are those of `annotation`."""
    place = describe_photo(path).georeference
    degrees = Transformer.from_crs(place.crs, 4326, always_xy=True).transform(*place.to_map([*POINTS]).T)
    with open_scan(path) as scan:
        shown = scan.read(scan.box)[1]
    return (
        np.allclose(np.transpose(degrees), [*POINTS.values()])
        and shown[50:450, 50:650].sum() == shown.sum() == 240_000
    )


def manifest(*canvases, **more):
    return {"type": "Manifest", "items": list(canvases), **more}


def test_annotation_pages_that_are_only_referred_to_are_fetched(server, tmp_path):
    def page(name):
        return {"id": f"{server.url}/{name}", "type": "AnnotationPage"}

    on_b = annotation("") | {"target": "b#xywh=50,50,600,400"}
    server.documents |= {
        "/comments": {"items": [{"motivation": "commenting"}], "next": f"{server.url}/notes"},
        "/notes": {"items": [annotation("a")], "next": f"{server.url}/comments"},
        "/shared": {"items": [on_b]},
        "/manifest": manifest(
            canvas(f"{server.url}/iiif3/a", annotations=[page("comments")]),
            canvas(f"{server.url}/iiif3/b", id="b"),
            canvas(f"{server.url}/iiif3/c", annotations=[page("gone")]),
            annotations=[page("shared")],
        ),
    }
    result = download(f"{server.url}/manifest", tmp_path, rate=1000)
    assert [is_placed(each.path) for each in result.received] == [True, True]
    assert result.failures == ["canvas_3: 127.0.0.1 has no such thing (status 404)"]


def test_no_canvas_costs_the_others(server, tmp_path):
    def showing(body):
        return canvas("") | {"items": [{"items": [{"body": body}]}]}

    def served(name):
        login = {"id": f"{server.url}/login", "profile": "http://iiif.io/api/auth/1/login"}
        return {
            "type": "Image",
            "service": [login, {"id": f"{server.url}/iiif3/{name}", "type": "ImageService3"}],
        }

    file = {"type": "Image", "id": f"{server.url}/file.png"}
    picture = server.encoded(server.colours(np.arange(700)[None], np.arange(500)[:, None], 4))
    server.fault = lambda path, _: (200, {}, picture) if path == "/file.png" else None
    server.documents["/manifest"] = manifest(
        canvas("") | {"items": []},
        {"type": "Canvas"},
        showing({"type": "Sound", "id": f"{server.url}/a.mp3"}),
        showing({"type": "Choice", "items": [served("daylight"), served("infrared")]}),
        {"@type": "sc:Canvas", "images": [{"resource": {"@type": "oa:Choice", "default": served("old")}}]},
        showing(file) | {"annotations": [{"items": [annotation("the canvas")]}]},
    )
    result = download(f"{server.url}/manifest", tmp_path, rate=1000)
    assert [each.path.stem for each in result.received if read(each.path, server).any()] == [
        "daylight",
        "old",
        "file",
    ]
    assert result.failures == [f"canvas_{number}: it shows no picture" for number in (1, 2, 3)]
    assert is_placed(tmp_path / "file.tif")


@pytest.mark.parametrize(
    "selector",
    [
        {
            "type": "SvgSelector",
            "value": '<svg><rect height="400" stroke-width="1" width="600" x="50" y="50"/></svg>',
        },
        {"type": "FragmentSelector", "value": "xywh=pixel:50,50,600,400"},
        {"type": "FragmentSelector", "value": "xywh=percent:7.143,10,85.714,80"},
        [{"type": "ImageApiSelector", "region": "50,50,600,400"}],
    ],
)
def test_rectangles_mask(server, tmp_path, selector):
    server.documents["/note"] = note = annotation(f"{server.url}/iiif2/a")
    note["target"]["selector"] = selector
    assert is_placed(download(f"{server.url}/note", tmp_path, rate=1000).received[0].path)


@pytest.mark.parametrize("form", ["embedded", "part of a manifest", "address"])
def test_an_annotation_may_target_a_canvas(server, tmp_path, form):
    whole = canvas(f"{server.url}/iiif3/a", id=f"{server.url}/canvas", width=1400, height=1000)
    note, parent = annotation("", scale=2), {"id": f"{server.url}/manifest", "type": "Manifest"}
    sources = {"embedded": whole, "address": whole["id"]}
    note["target"]["source"] = sources.get(form, {"id": whole["id"], "type": "Canvas", "partOf": [parent]})
    server.documents |= {"/note": note, "/manifest": manifest(canvas("x", id="x"), whole)}
    server.documents |= {"/canvas": whole} if form == "address" else {}
    assert is_placed(download(f"{server.url}/note", tmp_path, rate=1000).received[0].path)


def test_points_follow_a_picture_that_fills_part_of_its_canvas(server, tmp_path):
    note = annotation("") | {"target": "c#xywh=750,50,600,400"}
    for feature in note["body"]["features"]:
        feature["properties"]["resourceCoords"][0] += 700
    halves = [
        {"target": f"c#xywh={left},0,700,500", "body": {"service": [{"id": f"{server.url}/iiif3/{left}"}]}}
        for left in (0, 700)
    ]
    spread = canvas("", width=1400, annotations=[{"items": [note]}]) | {"items": [{"items": halves}]}
    server.documents["/manifest"] = manifest(spread)
    left, right = download(f"{server.url}/manifest", tmp_path, rate=1000).received
    assert is_placed(right.path) and not describe_photo(left.path).georeference.is_placed


def test_collections_give_each_manifest_once(server, tmp_path):
    def link(name, kind):
        return {"@id": f"{server.url}/{name}", "@type": f"sc:{kind}"}

    links = [link("a", "Manifest"), link("inner", "Collection"), link("gone", "Manifest")]
    inner = {
        "collections": [link("all", "Collection")],
        "manifests": [link(name, "Manifest") for name in "ab"],
    }
    server.documents |= {f"/{name}": manifest(canvas(f"{server.url}/iiif3/{name}")) for name in "ab"}
    server.documents |= {
        "/all": {"type": "Collection", "items": links},
        "/inner": link("inner", "Collection") | inner,
    }
    result = download(f"{server.url}/all", tmp_path, rate=1000, dry_run=True)
    assert [each.info.name for each in result.planned] == ["a", "b"]
    assert result.failures == ["manifest_3: 127.0.0.1 has no such thing (status 404)"]
