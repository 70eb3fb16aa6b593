"""The alert rules, in Prometheus's own engine, on series with one value a minute."""

import pytest
import yaml

from tests.deploy.manifests import DEBIAN, K8S, output

pytestmark = pytest.mark.skipif(not (DEBIAN / "promtool").exists(), reason="promtool is not installed")

DEAD, IDLE = 'bornage_dead_letters_total{stage="ocr"}', 'bornage_job_idle_seconds{pod="ingestion-1"}'


@pytest.mark.parametrize(
    ("series", "firing"),
    [
        ({DEAD: "0x40", IDLE: "60x40"}, None),
        ({DEAD: "0x35 1x4", IDLE: "0x40"}, "BornageDeadLetters"),
        ({DEAD: "_x35 1x5", IDLE: "0x40"}, "BornageDeadLetters"),
        ({DEAD: "0x5 1x34", IDLE: "0x40"}, None),
        ({IDLE: "0x15 60+60x24"}, "BornageJobStalled"),
        ({IDLE: "0x25 60+60x14"}, None),
        ({IDLE: "0x15 stale", IDLE.replace("ingestion", "ocr"): "0x40"}, "BornageCoordinatorMissing"),
    ],
    ids=["quiet", "dead", "dead in a new pod", "dead long ago", "stalled", "slow", "unseen"],
)
def test_what_fires_after_40_minutes(tmp_path, series, firing):
    rules = yaml.safe_load((K8S / "components" / "monitoring" / "alerts.yaml").read_text())["spec"]
    question = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "40m",
        "exp_samples": [{"labels": f'{{alertname="{firing}"}}', "value": 1}] if firing else [],
    }
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": [question]}
    (tmp_path / "rules.yml").write_text(yaml.safe_dump(rules))
    (tmp_path / "test.yml").write_text(yaml.safe_dump({"rule_files": ["rules.yml"], "tests": [test]}))
    assert "SUCCESS" in output(DEBIAN / "promtool", "test", "rules", tmp_path / "test.yml")
