import pandas as pd
import shapely

from tests.download.test_iiif import canvas
from tests.download.test_sheets import write_index
from tests.manual.following import follow


def test_download(server, tmp_path):
    glasgow, paisley = shapely.box(-4.26, 55.85, -4.24, 55.86), shapely.box(-4.44, 55.84, -4.42, 55.85)
    sheets = [
        (glasgow, {"IMAGE": 30, "title": "Sheet 30, Glasgow"}),
        (paisley, {"IMAGE": 29, "title": "Paisley"}),
    ]
    write_index(tmp_path / "one-inch.json", *sheets)
    atlas = {"type": "Manifest", "items": [canvas(f"{server.url}/iiif3/page")]}
    server.documents["/iiif/atlas/manifest.json"] = atlas

    here = {
        "https://tiles.example": f"{server.url}/xyz",
        "https://maps.example": server.url,
        "https://library.example": server.url,
        "-o sheets": "-o sheets --rate 1000",
    }
    followed = follow("docs/guide/download.md", tmp_path, instead=here)
    listed = set(pd.read_csv(tmp_path / "sheets/sheets.csv")["name"])
    assert listed == {path.name for path in tmp_path.glob("sheets/*.tif")}
    assert listed == {"map_30.tif", "area.tif", "carouge.tif", "page.tif", "geneva.tif"}
    assert not followed.names["result"].failures
