from geopandas import read_file

from bornage.models.card import read_card
from tests.manual.following import follow


def test_objects(field, tmp_path):
    ground = field.scattered(0)
    for name in ("frames", "region"):
        (tmp_path / name).mkdir()
        ground.save(tmp_path / name / "west.tif", (0, 0, 192, 256))
        ground.save(tmp_path / name / "east.tif", (128, 0, 320, 256))
    ground.truth.to_file(tmp_path / "villages.gpkg")

    light = {
        "--minutes": "--backbone test_resnet --no-pretrained --minutes",
        "minutes=": 'backbone="test_resnet", pretrained=False, minutes=',
    }
    followed = follow("docs/guide/objects.md", tmp_path, instead=light)
    assert read_card(tmp_path / "models/villages").classes == ["Historical", "Historical-Modern"]
    assert set(read_file(tmp_path / "villages-found.gpkg", layer="tiles")["sheet"]) == {"west", "east"}
    assert set(followed.names["layers"]["objects"]["class"]) <= {"Historical"}
