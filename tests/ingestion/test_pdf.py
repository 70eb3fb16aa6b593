"""Scans in PDF files, which the tests write object by object."""

import io
import re
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pyproj import CRS, Transformer
from pyproj.enums import WktVersion

from bornage.errors import BornageError, GeoreferenceError, ScanError
from bornage.georeferencing.sources import place
from bornage.ingestion import find_scans, open_scan, open_sheet
from bornage.ingestion import scan as scan_module

PICTURE = np.random.default_rng(0).integers(0, 256, (41, 67, 3), np.uint8)


def stream(entries, data):
    return f"<<{entries}/Length {len(data)}>>stream\n".encode() + data + b"\nendstream"


def image(pixels=PICTURE, data=None, entries="/ColorSpace/DeviceRGB/BitsPerComponent 8/Filter/FlateDecode"):
    head = f"/Subtype/Image/Width {pixels.shape[1]}/Height {pixels.shape[0]}"
    return stream(head + entries, zlib.compress(pixels.tobytes()) if data is None else data)


def save(path, content, *objects, page="/MediaBox[0 0 200 150]", trailer=""):
    """The objects are named X0, X1 and so on."""
    names = "".join(f"/X{index} {index + 5} 0 R" for index in range(len(objects)))
    bodies = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R{page}/Contents 4 0 R/Resources<</XObject<<{names}>>>>>>".encode(),
        stream("", content.encode()),
        *objects,
    ]
    numbered = (b"%d 0 obj\n%b\nendobj\n" % each for each in enumerate(bodies, 1))
    path.write_bytes(
        b"%PDF-1.4\n" + b"".join(numbered) + f"trailer<</Root 1 0 R{trailer}>>\nstartxref\n0\n%%EOF".encode()
    )
    return path


def read(path):
    with open_scan(path) as scan:
        rgb, valid = scan.read(scan.box)
    assert valid.all()
    return rgb, scan.tags.dpi


@given(
    dpi=st.tuples(st.floats(100, 1200), st.floats(100, 1200)),
    corner=st.tuples(st.floats(0, 100), st.floats(0, 100)),
    turns=st.integers(0, 3),
)
def test_the_picture_comes_out_exactly_wherever_it_lies(tmp_path_factory, dpi, corner, turns):
    width, height = np.divide((67, 41), dpi) * 72
    content = f"{width:f} 0 0 {height:f} {corner[0] - 20:f} {corner[1] + 9:f} cm /X0 Do"
    page = f"/MediaBox[-20 9 180 159]/Rotate {90 * turns}"
    rgb, found = read(save(tmp_path_factory.getbasetemp() / "a.pdf", content, image(), page=page))
    assert np.array_equal(rgb, np.rot90(PICTURE, -turns))
    assert found == pytest.approx(dpi[:: -1 if turns % 2 else 1], abs=0.2)


def test_a_picture_in_a_form_beside_a_logo_and_a_caption(tmp_path):
    form = stream("/Subtype/Form/BBox[0 0 99 99]/Matrix[2 0 0 2 0 0]", b"0 -67 41 0 0 70 cm /X0 Do")
    content = "q 1 0 0 1 9 5 cm /X1 Do Q 0 0 m 99 0 l S 4 0 0 4 150 9 cm /X0 Do"
    assert np.array_equal(read(save(tmp_path / "a.pdf", content, image(), form))[0], np.rot90(PICTURE, -1))


def test_a_cropped_page_keeps_the_pixels_that_it_shows(tmp_path):
    path = save(
        tmp_path / "a.pdf",
        "67 0 0 41 0 0 cm /X0 Do",
        image(),
        page="/MediaBox[0 0 99 99]/CropBox[5.2 0 60.3 30]",
    )
    assert np.array_equal(read(path)[0], PICTURE[11:, 5:60])


def test_a_picture_in_strips_is_read_in_bands(tmp_path, monkeypatch):
    monkeypatch.setattr(scan_module, "RENDER_MEGAPIXELS", 0)
    content = "q 67 0 0 20 0 21 cm /X0 Do Q 67 0 0 21 0 0 cm /X1 Do"
    with open_scan(save(tmp_path / "a.pdf", content, image(PICTURE[:20]), image(PICTURE[20:]))) as scan:
        rgb = np.vstack([scan.read(window)[0] for window in scan.windows(16)])
    assert np.array_equal(rgb, PICTURE)


def test_ink_in_a_layer_of_its_own_sets_the_resolution(tmp_path):
    is_ink = PICTURE[..., 0] > 200
    ink = image(is_ink, np.packbits(~is_ink, axis=1).tobytes(), "/ImageMask true")
    paper = image(np.full((4, 7, 3), 220, np.uint8))
    rgb, _ = read(save(tmp_path / "a.pdf", "67 0 0 41 0 0 cm /X0 Do /X1 Do", paper, ink))
    assert np.array_equal(rgb[..., 0] < 99, is_ink)


def test_a_drawn_page_is_rendered_whole(tmp_path):
    rgb, dpi = read(save(tmp_path / "a.pdf", "0 75 m 200 75 l S 9 0 0 9 0 0 cm /X0 Do", image()))
    assert (rgb.shape, dpi) == ((625, 833, 3), (300, 300))
    assert rgb[312].max() < 99 < rgb[300].min()


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK", "1", "P"])
def test_what_pillow_writes(tmp_path, plan, mode):
    (picture := Image.fromarray(plan(300, 280)).convert(mode)).save(tmp_path / "a.pdf", resolution=400)
    rgb, dpi = read(tmp_path / "a.pdf")
    assert dpi == (400, 400)
    assert np.corrcoef(rgb[..., 1].ravel(), np.ravel(picture.convert("RGB").getchannel(1)))[0, 1] > 0.95


def test_threads_read_pages_side_by_side(tmp_path, plan):
    first, *others = (Image.fromarray(plan(width, 99)) for width in range(100, 108))
    first.save(tmp_path / "a.pdf", save_all=True, append_images=others)

    def width_of(page):
        with open_sheet(page) as reader:
            return reader.sheet.scan_width_px

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(width_of, find_scans([tmp_path]))) == list(range(100, 108))


def test_faults_are_named(tmp_path):
    Image.fromarray(PICTURE).save(jpeg := io.BytesIO(), "JPEG")
    cut = image(
        data=jpeg.getvalue()[:-600], entries="/ColorSpace/DeviceRGB/BitsPerComponent 8/Filter/DCTDecode"
    )
    junk = image(data=b"junk", entries="/Filter/JPXDecode")
    for picture in (cut, junk):
        with pytest.raises(ScanError, match="damaged"):
            read(save(tmp_path / "a.pdf", "67 0 0 41 0 0 cm /X0 Do", picture))
    locked = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O({'o' * 32})/U({'u' * 32})>>/ID[(a)(a)]"
    with pytest.raises(ScanError, match="password"):
        read(save(tmp_path / "a.pdf", "", trailer=locked))
    with pytest.raises(ScanError, match="limit is 2,000 megapixels"):
        read(save(tmp_path / "a.pdf", "", page="/MediaBox[0 0 14400 14400]"))


LV95_CORNERS = np.array([(2_560_000, 1_180_082), (2_560_134, 1_180_082), (2_560_134, 1_180_000)])
"""Of the picture's top left, top right and bottom right corners."""


def viewport(crs="/EPSG 2056", box="30 40 97 81", skew_m=0):
    xy = np.array([(2_560_000, 1_180_000), *LV95_CORNERS[:2], LV95_CORNERS[2] + skew_m])
    degrees = np.column_stack(Transformer.from_crs(2056, 4150).transform(*xy.T))
    points = " ".join(f"{each:.11f}" for each in degrees.flat)
    return f"<</BBox[{box}]/Measure<</Subtype/GEO/GCS<<{crs}>>/GPTS[{points}]>>>>"


def geopdf(path, entries, turns=0):
    page = f"/MediaBox[0 0 200 150]/Rotate {90 * turns}{entries}"
    return save(path, "67 0 0 41 30 40 cm /X0 Do", image(), page=page)


GEOPDF_ENTRIES = [
    f"/VP[{viewport()}]",
    f"/VP[{viewport(box='0 0 9 9')} {viewport(f'/WKT({CRS(2056).to_wkt(WktVersion.WKT1_ESRI)})')}]",
    f"/LGIDict<</CTM[(2) 0 0 (2) (2559940) (1179920)]/Projection<</WKT({CRS(2056).to_wkt()})>>>>",
    "/LGIDict[<</Registration[[30 40 2560000 1180000][97 40 2560134 1180000][30 81 2560000 1180082]]>>]",
]


@pytest.mark.parametrize("turns", [0, 1])
@pytest.mark.parametrize("entries", GEOPDF_ENTRIES, ids=["epsg", "inset", "matrix", "pairs"])
def test_a_geopdf_lies_where_it_says(tmp_path, entries, turns):
    with open_scan(geopdf(tmp_path / "a.pdf", entries, turns)) as scan:
        found = place(scan, crs=None if "WKT" in entries or "EPSG" in entries else "EPSG:2056")
    corners = [(41, 0), (41, 67), (0, 67)] if turns else [(0, 0), (67, 0), (67, 41)]
    assert found.to_map(np.array(corners)) == pytest.approx(LV95_CORNERS, abs=0.01)
    assert (found.method, found.crs.to_epsg()) == ("embedded", 2056)


def test_corners_that_no_affine_transform_fits_become_control_points(tmp_path):
    with open_scan(geopdf(tmp_path / "a.pdf", f"/VP[{viewport(skew_m=9)}]")) as scan:
        assert scan.tags.affine is None
        assert scan.tags.control_points[2] == pytest.approx((67, 0, *LV95_CORNERS[1]), abs=0.01)


def test_a_drawing_with_only_a_scale_is_unplaced_and_a_broken_georeference_is_refused(tmp_path):
    with open_scan(geopdf(tmp_path / "a.pdf", "/VP[<</BBox[0 0 9 9]/Measure<</Subtype/RL>>>>]")) as scan:
        assert not place(scan).is_placed
    with open_scan(geopdf(tmp_path / "a.pdf", f"/VP[{viewport('/EPSG 1')}]")) as scan:
        assert not place(scan, crs="none").is_placed
        with pytest.raises(GeoreferenceError, match="--crs none"):
            place(scan)


@given(
    st.sampled_from(GEOPDF_ENTRIES),
    st.integers(0, 999),
    st.sampled_from(["", "0", "(nan)", "9" * 30, "[]", "<<>>", "null", "3 0 R", "99 0 R", "/X"]),
)
def test_any_georeference_gives_a_place_or_a_cause(tmp_path_factory, entries, index, token):
    parts = re.split(r"([\d.]+|/\w+)", entries)
    parts[index % len(parts)] = f" {token} "
    with (
        suppress(BornageError),
        open_scan(geopdf(tmp_path_factory.getbasetemp() / "g.pdf", "".join(parts))) as scan,
    ):
        assert np.isfinite(place(scan).to_map(np.zeros((1, 2)))).all()
