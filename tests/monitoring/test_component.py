"""The monitoring component, against the provider that it watches and the manual that it cites."""

import json
import subprocess

import pytest
import yaml

from capmox_py.lab.kubernetes.binaries import find_binaries
from tests.docs.test_links import anchors_in
from tests.monitoring.shipped import ALERTS, FOLDER, PANELS
from tests.release.files import PROJECT, read, the


@pytest.fixture(scope="module")
def component():
    return list(yaml.safe_load_all(subprocess.check_output([find_binaries() / "kustomize", "build", FOLDER])))


def test_the_service_monitor_reaches_the_port_that_serves_the_metrics(component):
    deployment = the(read(PROJECT / "config/manager/deployment.yaml"), "Deployment")
    pod, service, monitor = deployment["spec"]["template"], the(component, "Service"), the(component, "ServiceMonitor")
    (container,), (port,), (endpoint,) = (
        pod["spec"]["containers"],
        service["spec"]["ports"],
        monitor["spec"]["endpoints"],
    )
    numbers = {each["name"]: each["containerPort"] for each in container["ports"]}

    assert {obj["metadata"]["namespace"] for obj in component} == {deployment["metadata"]["namespace"]}
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    assert endpoint["port"] == port["name"]
    assert f"--metrics-addr=:{numbers[port['targetPort']]}" in container["args"]
    assert f'job="{service["metadata"]["name"]}"' in ALERTS["CapmoxPyControllerDown"]["expr"]


def test_grafanas_sidecar_finds_the_dashboard(component):
    config_map = the(component, "ConfigMap")
    assert config_map["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert json.loads(config_map["data"]["capmox-py.json"])["panels"] == PANELS


@pytest.mark.parametrize("name", ALERTS)
def test_an_alert_links_to_its_section_of_the_manual(name):
    page, anchor = ALERTS[name]["annotations"]["runbook"].split("#")
    assert anchor == name.lower()
    assert anchor in anchors_in(PROJECT / page)
