"""Pages and sub-folders through the whole command."""

import geopandas
from PIL import Image


def test_pages_and_sub_folders_are_vectorized_updated_and_exported(bornage, sample, tmp_path):
    (section := tmp_path / "plans" / "B").mkdir(parents=True)
    first, second, third = (Image.open(sample).crop((x, 400, x + 256, 656)) for x in (300, 600, 900))
    first.save(atlas := section.parent / "atlas.pdf", save_all=True, append_images=[second])
    third.save(section / "atlas.webp")
    for index, stem in enumerate(("atlas#1", "atlas#2", "B/atlas")):
        (section.parent / f"{stem}.wld").write_text(f"0.2\n0\n0\n-0.2\n{2_570_000 + 500 * index}\n1180000\n")
    options = ["--crs", "EPSG:2056", "-o", result := tmp_path / "a.gpkg"]

    def sheets():
        return sorted(set(geopandas.read_file(result, layer="faces")["sheet"]))

    assert (
        "--recursive" in bornage("vectorize", atlas.parent, *options, "--report", tmp_path / "a.html").stderr
    )
    assert sheets() == ["atlas#1", "atlas#2"]
    assert "Left out" not in bornage("vectorize", atlas.parent, *options, "--update", "--recursive").stderr
    assert sheets() == ["atlas", "atlas#1", "atlas#2"]
    bornage("export", result, "-o", tmp_path / "b.gpkg", "--report", tmp_path / "b.html")
    assert (tmp_path / "b.html").stat().st_size > (tmp_path / "a.html").stat().st_size
