import json
import re
import shutil

import pytest
import yaml
from geopandas import read_file

from bornage.models.card import SHIPPED
from bornage_services import FIRST_PORT, NAMES
from bornage_services.client.jobs import state_of
from cluster.waiting import until
from tests.deploy.manifests import K8S, pods, settings
from tests.manual.following import follow
from tests.manual.inputs import write_inputs


@pytest.fixture
def folder(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("BORNAGE_SERVER", cluster.address("ingestion"))
    return write_inputs(tmp_path)


def test_jobs(folder, store, client):
    read_file(folder / "points.shp").to_file(folder / "points.gpkg")
    files = {"Middes/007.tif": folder / "plans/007.tif", "points.gpkg": folder / "points.gpkg"}
    for key, path in files.items():
        store.of("archive").put(key, path.read_bytes())
    assert "done" in follow("docs/operations/jobs.md", folder).printed
    assert read_file(folder / "middes.gpkg", layer="border_points")["survey_id"].count()
    assert len(read_file(folder / "commune.gpkg", layer="sheets")) == 2

    for key, path in {**files, "middes.job.json": folder / "middes.job.json"}.items():
        store.of("bornage-inbox").put(f"batches/manual/{key}", path.read_bytes())
    (job,) = until(lambda: [each for each in client.jobs() if "manual/middes" in each.title], "the manifest")
    assert state_of(client.wait(job.job_id)) == "done"
    client.delete(job.job_id)  # the tests of the inbox count its jobs


def test_grpc(folder, cluster, store, client):
    store.of("archive").put("plan.tif", (folder / "plan.tif").read_bytes())
    here = {f"127.0.0.1:{port}": cluster.address(name) for port, name in enumerate(NAMES, FIRST_PORT)}
    answer, end = json.JSONDecoder().raw_decode(
        printed := follow("docs/reference/grpc.md", folder, instead=here).printed
    )
    assert state_of(client.wait(answer["job"]["job_id"])) == "done"
    assert re.search(r"'\d+'", printed[end:])


def test_deploy(folder):
    shutil.copytree(K8S, folder / "deploy/k8s")
    follow("docs/operations/deploy.md", folder)
    assert len(read_file(folder / "plan.gpkg", layer="faces"))
    objects = list(yaml.safe_load_all((folder / "rendered.yaml").read_text()))
    assert settings(objects)["BORNAGE_S3"] == "https://s3.canton.example"
    assert pods(objects)["ocr"]["spec"]["containers"][0]["image"] == "registry.example.org/bornage:0.2.0"


def test_services(tmp_path):
    card = shutil.copytree(SHIPPED / "lines", tmp_path / "models/lines") / "card.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"version": "0123456789ab"}))
    follow("docs/operations/services.md", tmp_path)
    assert len(list(tmp_path.glob("repository/lines-*/1/model.onnx"))) == 2
