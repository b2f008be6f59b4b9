"""What a running controller exports, against what the alert rules and the dashboard ask for."""

import re

from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from capmox_py.api import names
from capmox_py.controllers.cache import PROXMOX_CLUSTER
from capmox_py.kube import capi
from tests.controllers.losses import leave_behind
from tests.controllers.test_control_plane_spread import SPREAD, control_plane_on
from tests.monitoring.shipped import ALERTS, TARGETS
from tests.waiting import eventually, let_pass

QUOTA = {"namespaces": ["*"], "hard": {"storage": "1Ti"}}


def scrape(rig):
    families = text_string_to_metric_families(generate_latest(rig.manager.metrics.registry).decode())
    return [sample for family in families for sample in family.samples]


def values(rig, name, label="reason"):
    return {each.labels[label]: each.value for each in scrape(rig) if each.name == f"capmox_py_{name}"}


def test_every_metric_and_label_that_the_rules_or_the_dashboard_name_is_exported(rig):
    rig.start()
    rig.cluster()
    rig.create(capi.infrastructure("ProxmoxQuota", namespaced=False), "all", spec=QUOTA)
    control_plane_on(rig, "pve1", "pve1", "pve3")
    rig.joined(rig.machine("left", allowedNodes=["pve2"]))
    rig.reaches("WaitingForHost", rig.machine("huge", memoryMiB=61440, allowedNodes=["pve1"]))
    leave_behind(rig, "left")
    eventually(lambda: values(rig, "leftovers"))
    exported = {sample.name: set(sample.labels) for sample in scrape(rig)}

    queries = [
        f"{rule['expr']} {rule['annotations']['summary']}" for rule in ALERTS.values() if "up{" not in rule["expr"]
    ]
    queries += [f"{target['expr']} {target.get('legendFormat', '')}" for target in TARGETS]
    assert len(queries) == len(ALERTS) - 1 + len(TARGETS)  # `up` is Prometheus's own
    for query in queries:
        metrics = set(re.findall(r"capmox_py_\w+", query))
        labels = re.findall(r"by \(([^)]*)\)|\{(\w+)!?=|\$labels\.(\w+)|\{\{(\w+)\}\}", query)
        assert metrics, query
        assert metrics <= exported.keys(), query
        assert all(set(re.findall(r"\w+", str(labels))) <= exported[metric] for metric in metrics), query


def test_a_machine_is_pending_until_it_is_provisioned_or_paused(stepped):
    rig = stepped.start()
    rig.cluster()
    rig.provisioned(rig.machine("done"))
    rig.reaches("TemplateNotFound", rig.machine(templateID=9001))
    let_pass(600)

    ((reason, seconds),) = values(rig, "machine_pending_seconds").items()
    assert (reason, 600 <= seconds < 660) == ("TemplateNotFound", True)
    assert list(values(rig, "machine_pending_seconds", "machine")) == [f"{rig.namespace}/m"]
    rig.patch("m", {"metadata": {"annotations": {names.PAUSED_ANNOTATION: ""}}})
    eventually(lambda: values(rig, "machine_pending_seconds") == {})


def test_proxmox_is_up_only_while_it_can_be_used(rig):
    rig.start()
    rig.cluster()
    eventually(lambda: values(rig, "proxmox_up") == {"": 1})
    rig.pve.faults.refuse("GET", "/cluster/resources", 503, times=None)
    eventually(lambda: values(rig, "proxmox_up") == {"ProxmoxUnreachable": 0})
    rig.pve.faults.clear()
    eventually(lambda: values(rig, "proxmox_up") == {"": 1})


def test_a_cluster_that_has_never_reached_proxmox_is_reported(rig):
    rig.start()
    rig.cluster(credentialsRef={"name": "missing"})
    rig.reaches("CredentialsNotFound", "c", resource=PROXMOX_CLUSTER)
    assert values(rig, "proxmox_up") == {"CredentialsNotFound": 0}


def test_a_crowded_control_plane_is_reported(rig):
    rig.start()
    rig.cluster()
    control_plane_on(rig, "pve1", "pve1", "pve2")
    rig.reaches("SameHost", **SPREAD)
    eventually(lambda: values(rig, "control_plane_spread") == {"SameHost": 0})
