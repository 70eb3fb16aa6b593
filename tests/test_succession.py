import tempfile

import geopandas
import pytest
import shapely
from PIL import Image

from bornage.errors import BornageError
from bornage.output import update_parts, write_layers, write_parts
from bornage.pipeline import start
from bornage.settings import Settings
from bornage.spool import Archive, Spool


@pytest.fixture
def scan(sample, tmp_path):
    def cut(name, left, east=0, width=300):
        path = tmp_path / f"{name}.png"
        path.parent.mkdir(exist_ok=True)
        Image.open(sample).crop((left, 400, left + width, 640)).save(path)
        path.with_suffix(".pgw").write_text(f"0.2\n0\n0\n-0.2\n{2570000 + east + left / 5}\n1180000\n")
        path.with_suffix(".prj").write_text("EPSG:2056")
        return path

    return cut


@pytest.fixture
def into(tmp_path):
    """Makes or updates a result. `meanwhile` is called between tracing and writing."""

    def run(*scans, name="out.gpkg", meanwhile=lambda: None, **options):
        file, settings, stages = tmp_path / name, Settings(**options), set()
        with tempfile.TemporaryFile() as scratch, tempfile.TemporaryDirectory() as folder:
            archive = Archive(scratch, settings, file if file.exists() else None)
            spool = Spool(tmp_path / folder, name)
            job = start(scans, settings, spool, lambda *now: stages.add(now[:2]), print, archive=archive)
            meanwhile()
            if file.exists():
                update_parts(job.parts, file, archive.write)
            else:
                write_parts(job.parts, file, annex=archive.write)
        return job.replaced, {name for name, stage in stages if stage == "segmentation"}

    return run


def features(file, layer):
    table = geopandas.read_file(file, layer=layer)
    return sorted(
        table.set_geometry(table.normalize())
        .to_wkt(rounding_precision=-1)
        .astype(str)
        .agg(tuple, axis=1)
        .map(str)
    )


def test_the_command_adds_a_sheet_as_if_it_had_been_there(bornage, scan, into, tmp_path):
    west, east, grown = scan("a/west", 500), scan("a/east", 700), tmp_path / "grown.gpkg"
    into(west, east)
    into(west, name=grown.name)
    west.unlink()
    assert "Features added: " in bornage("vectorize", east, "-o", grown, "--update").stdout
    for layer in ("faces", "parcels", "boundaries", "labels", "border_points", "review", "sheets"):
        assert features(grown, layer) == features(tmp_path / "out.gpkg", layer)
    parcels = geopandas.read_file(grown, layer="faces")
    assert shapely.coverage_is_valid(parcels.geometry.to_numpy()) and "east; west" in set(parcels["sheets"])


def test_only_a_new_scan_of_the_same_ground_replaces_a_sheet(scan, into, tmp_path):
    (tmp_path / "sheets.csv").write_text("file,commune,scale\n1,Gy,1000\n")
    first = scan("Gy/1", 500)
    into(first, sheets=tmp_path / "sheets.csv")
    assert into(first) == ((), set())
    assert into(scan("Onex/1", 500, east=900)) == ((), {"Onex/1"})
    assert into(scan("again/1", 500, width=280)) == (("1",), {"1"})
    sheets = geopandas.read_file(tmp_path / "out.gpkg", layer="sheets").set_index("sheet")
    assert sheets.loc["1", ["commune", "scale", "width_px"]].tolist() == ["Gy", 1000, 280]
    assert sheets.index.tolist() == ["1", "Onex/1"]
    assert str(tmp_path).encode() not in (tmp_path / "out.gpkg").read_bytes()


def test_what_would_spoil_a_result_is_refused(scan, into, tmp_path):
    west, east = scan("west", 500), scan("east", 700)
    into(west)
    with pytest.raises(BornageError, match="was made with --markers stone"):
        into(east, markers="artificial")
    with pytest.raises(BornageError, match="has no georeference"):
        into(east, crs="none")
    with pytest.raises(BornageError, match="another run has changed"):
        into(west, meanwhile=lambda: into(east))
    write_layers({}, tmp_path / "export.gpkg")
    with pytest.raises(BornageError, match="only an export"):
        into(east, name="export.gpkg")
