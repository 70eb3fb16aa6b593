import io
import struct

import numpy as np
import pillow_avif  # noqa: F401
import pytest
import rasterio
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rasterio.enums import ColorInterp

from bornage.errors import BornageError, ScanError
from bornage.ingestion import find_scans, open_scan, open_sheet
from bornage.tiling import Box, Grid

PICTURE = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
VRT = (
    '<VRTDataset rasterXSize="60" rasterYSize="40"><Metadata><MDI key="INTERNAL_MASK_FLAGS_1">2</MDI>'
    '</Metadata><VRTRasterBand dataType="Byte" band="1"/></VRTDataset>'
)


def read(path):
    with open_scan(path) as scan:
        return scan.read(scan.box)


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.jp2", "a.webp", "a.bmp", "é #1 'a' \"b\"?!%20.tif"])
def test_lossless_formats_come_back_exactly(tmp_path, name):
    Image.fromarray(PICTURE).save(tmp_path / name, **{"lossless": True} if "webp" in name else {})
    rgb, valid = read(tmp_path / name)
    assert np.array_equal(rgb, PICTURE) and valid.all()


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        *((mode, suffix) for mode in ("1", "L", "P") for suffix in ("tif", "png")),
        ("P", "gif"),
        ("L", "avif"),
        ("RGB", "avif"),
        ("CMYK", "tif"),
        ("CMYK", "jpg"),
    ],
)
def test_pixel_modes_agree_with_pillow(tmp_path, mode, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(PICTURE).convert(mode).save(path)
    with Image.open(path) as picture:
        assert np.abs(read(path)[0] - np.asarray(picture.convert("RGB"), int)).max() <= 2


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_sixteen_bit_files_are_scaled_by_the_bits_they_use(write, bits):
    stored = np.rint(PICTURE / 255 * (2**bits - 1)).astype(np.uint16)
    assert np.array_equal(read(write(stored))[0], PICTURE)


@pytest.mark.parametrize(("dtype", "bits"), [("uint8", 1), ("uint8", 4), ("uint8", 8), ("uint16", 16)])
def test_white_can_be_zero(write, dtype, bits):
    path = write(np.array([[0, 2**bits - 1]], dtype), photometric="MINISWHITE", nbits=bits)
    assert read(path)[0].tolist() == [[[255] * 3, [0] * 3]]


def test_bands_follow_their_names(write):
    def name_bands(dataset):
        dataset.colorinterp = [ColorInterp.blue, ColorInterp.green, ColorInterp.red]

    assert np.array_equal(read(write(PICTURE[..., ::-1], edit=name_bands))[0], PICTURE)


def test_alpha_masks_and_the_outside_are_invalid(write):
    alpha = np.full((40, 60), 255, np.uint8)
    alpha[:, :10] = 0
    with_alpha = write(np.dstack([PICTURE, alpha]), "a.png")
    with_mask = write(PICTURE, edit=lambda dataset: dataset.write_mask(alpha))
    for name in ("a.webp", "a.avif"):
        Image.open(with_alpha).save(with_alpha.with_name(name), quality=100)
    for path in (with_alpha, with_mask, with_alpha.with_name("a.webp"), with_alpha.with_name("a.avif")):
        with open_scan(path) as scan:
            assert np.array_equal(scan.read(Box(-2, -2, 62, 42))[1], np.pad(alpha > 0, 2))


@pytest.mark.parametrize("suffix", ["tif", "png", "jpg", "jp2", "webp", "avif", "gif", "bmp", "pdf"])
def test_a_truncated_file_is_refused(tmp_path, plan, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(plan(300, 300)).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(ScanError, match=r"^[^\n]*damaged or cut short[^\n]*$"):
        read(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"%PDF-1.4", "cut short"),
        (VRT.encode(), "not a TIFF.*VRT"),
        (b"II*\0junk", "damaged"),
    ],
)
def test_other_content_is_refused(tmp_path, content, cause):
    (tmp_path / "a.tif").write_bytes(content)
    with pytest.raises(ScanError, match=cause):
        read(tmp_path / "a.tif")


def test_the_content_decides_the_format(tmp_path):
    Image.fromarray(PICTURE).save(tmp_path / "a.jpg", "PNG")
    assert np.array_equal(read(tmp_path / "a.jpg")[0], PICTURE)


def test_no_other_raster_is_opened(write, tmp_path):
    path = write(PICTURE)
    (tmp_path / "scan.tif.msk").write_text(VRT)
    assert read(path)[1].all()
    pointing = write(PICTURE, "b.tif", edit=lambda d: d.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=str(path)))
    with pytest.raises(ScanError, match="points to other data"):
        read(pointing)


def test_elevations_are_refused(write):
    with pytest.raises(ScanError, match="float32 measurements"):
        read(write(np.zeros((9, 9), np.float32)))


def test_an_absurd_header_is_refused(tmp_path):
    tags = {256: 10**6, 257: 10**6, 258: 8, 262: 1, 273: 8, 278: 10**6, 279: 1}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    (tmp_path / "a.tif").write_bytes(b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4))
    with pytest.raises(ScanError, match="limit is 2,000 megapixels"):
        read(tmp_path / "a.tif")


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def saved_pages(path, *pages):
    """Each is a size, and whether it is marked as reduced."""
    with tifffile.TiffWriter(path) as file:
        for size, reduced in pages:
            file.write(np.array(Image.fromarray(PICTURE).resize(size)), subfiletype=reduced, metadata=None)
    return path


@pytest.mark.parametrize("other", [(60, 40), (45, 30), (20, 30)])
def test_each_page_is_a_scan(tmp_path, other):
    path = saved_pages(tmp_path / "a.tif", ((15, 10), 0), ((60, 40), 0), ((30, 20), 1), (other, 0))
    pages = find_scans([path])
    assert [page.name for page in pages] == ["a#1.tif", "a#2.tif"]
    assert [read(page)[1].shape[::-1] for page in pages] == [(60, 40), other]
    with pytest.raises(ScanError, match=r"2 pages; name one, as a#1.tif"):
        read(path)
    with pytest.raises(ScanError, match="has no page 3"):
        read(tmp_path / "a#3.tif")


@pytest.mark.parametrize("options", [{}, {"bigtiff": True}, {"bigtiff": True, "byteorder": ">"}])
def test_the_pages_that_a_cut_file_has_lost_are_not_forgotten(tmp_path, options):
    with tifffile.TiffWriter(path := tmp_path / "a.tif", **options) as file:
        for _ in range(4):
            file.write(PICTURE, metadata=None)
    assert len(find_scans([path])) == 4
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 20])
    *_, second, lost = find_scans([path])
    assert np.array_equal(read(second)[0], PICTURE)
    with pytest.raises(ScanError, match=r"a#3.tif.*damaged"):
        read(lost)


def test_the_unmarked_levels_of_a_pyramid_are_no_pages(tmp_path):
    path = saved_pages(tmp_path / "a.tif", ((4401, 90), 0), ((2200, 45), 0), ((1100, 22), 0), ((550, 11), 0))
    assert find_scans([path]) == [path]
    assert read(path)[1].shape == (90, 4401)


def quirky(content, quirks):
    scan = content.index(b"\xff\xda")
    if "scan parameters" in quirks:
        content = content[: scan + 11] + bytes(3) + content[scan + 14 :]
    if "gap" in quirks:
        content = content[:scan] + b"\0\7\xff\0" + content[scan:]
    if "version" in quirks:
        content = content.replace(b"JFIF\0\1", b"JFIF\0\2")
    ends = {"no end": b"", "padded end": bytes(40) + b"\xff\xd9", "trailer": b"\xff\xd9" + bytes(70_000)}
    return content[:-2] + next((end for name, end in ends.items() if name in quirks), b"\xff\xd9")


@given(st.sets(st.sampled_from(["scan parameters", "gap", "version", "no end", "padded end", "trailer"])))
def test_the_quirks_of_a_jpeg_cost_nothing_and_hide_no_damage(tmp_path_factory, quirks):
    Image.fromarray(PICTURE).save(stream := io.BytesIO(), "JPEG", dpi=(300, 300))
    (path := tmp_path_factory.getbasetemp() / "quirky.jpg").write_bytes(content := stream.getvalue())
    clean = read(path)[0]
    path.write_bytes(quirky(content, quirks))
    with open_scan(path) as scan:
        assert np.array_equal(scan.read(scan.box)[0], clean) and scan.tags.dpi == (300, 300)
    path.write_bytes(quirky(content[:-600] + content[-2:], quirks - {"trailer"}))
    with pytest.raises(ScanError, match="damaged"):
        read(path)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("marked", [0, 1])
def test_a_thumbnail_is_passed_over(tmp_path, order, marked):
    path = saved_pages(tmp_path / "l'été: #1.tif", *[((60, 40), 0), ((15, 10), marked)][::order])
    assert np.array_equal(read(path)[0], PICTURE)


def test_the_preview_of_a_raw_file_is_not_taken_for_the_scan(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(PICTURE[::4, ::4], subfiletype=1, subifds=1, metadata=None)
        file.write(PICTURE, metadata=None)
    with pytest.raises(ScanError, match="preview"):
        read(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("name", "options", "lost"),
    [("a.png", {}, 1024), ("a.tif", {"compression": "jpeg"}, 4096), ("a.jp2", {}, None)],
)
def test_a_file_with_zeros_for_some_of_its_data_is_refused(sample, tmp_path, name, options, lost):
    Image.open(sample).crop((500, 400, 1000, 800)).save(path := tmp_path / name, **options)
    content = np.fromfile(path, np.uint8)
    content[len(content) // 2 :][:lost] = 0
    content.tofile(path)
    with pytest.raises(ScanError, match="damaged"):
        read(path)


def test_a_wrong_sum_on_a_note_does_not_cost_a_png_its_picture(tmp_path):
    Image.fromarray(PICTURE).save(path := tmp_path / "a.png")
    content = path.read_bytes()
    path.write_bytes(content[:33] + b"\0\0\0\3tEXta\0b" + bytes(4) + content[33:])
    assert np.array_equal(read(path)[0], PICTURE)


def test_a_large_progressive_jpeg_meets_no_limit_of_memory(tmp_path):
    Image.fromarray(PICTURE).save(path := tmp_path / "a.jpg", progressive=True, subsampling=0)
    size = struct.pack(">HH", 40, 60)
    path.write_bytes(path.read_bytes().replace(size, struct.pack(">HH", 12_000, 12_000), 1))
    with open_scan(path) as scan, pytest.raises(ScanError, match="premature end"):
        scan.read(Box(0, 0, 8, 8))


def test_overviews_are_no_pages(write):
    with rasterio.open(path := write(PICTURE), "r+") as dataset:
        dataset.build_overviews([2, 4])
    assert np.array_equal(read(path)[0], PICTURE)


def test_every_shared_raster_opens_or_names_its_fault(shared):
    faults = {
        "twoimages.tif": "2 pages",
        "float_raster_with_nodata.tif": "measurements",
        "Harvard Map Collection, Harvard College Library (n.d.) (Map 0).tif": "geographic CRS .* on pixel",
    }
    suffixes = (".tif", ".tiff", ".png", ".jpg", ".jp2")
    paths = [path for path in (shared / "formats").rglob("*") if path.suffix in suffixes]
    sheets = {}
    for path in paths:
        if path.name in faults:
            with pytest.raises(BornageError, match=faults[path.name]), open_sheet(path):
                pass
            continue
        with open_sheet(path) as reader:
            sheet = sheets[path.name] = reader.sheet
            assert sheet.outline.is_valid
            for box in reader.boxes(Grid())[:1]:
                assert reader.tile(box, 32).rgb.shape == (box.height + 64, box.width + 64, 3)
    origin = np.zeros((1, 2))
    assert sheets["dufour_worldfile.jpg"].to_map(origin).tolist() == [[606000, 226500]]
    assert sheets["test.png"].to_map(origin)[0] == pytest.approx([700000.305, 4287500.695], abs=1e-6)
    assert sheets["K-35-062-2_Rakovski_x1344_y1344.png"].georeference.crs.to_epsg() == 32635
    assert sheets["dufour_local_crs.tif"].georeference.crs.name == "Site grid"
    assert sheets["all-nodata.tif"].outline.is_empty
    atlas = next(sheet for name, sheet in sheets.items() if name.startswith("Atlas"))
    assert len(atlas.georeference.residuals_px) == 27 and atlas.georeference.rmse_px < 3
