"""The alert rules and the dashboard's queries, on Prometheus's own promtool."""

import subprocess

import pytest
import yaml

from tests.monitoring.shipped import ALERTS, RULES, TARGETS

CLUSTER = {"cluster": "a/shop"}

# For each alert: the series, one sample a minute; a minute in which it is still quiet; the minute in which it fires;
# and its labels and summary then. Each case also has series that must never fire.
CASES = {
    "CapmoxPyControllerDown": (
        {'up{job="capmox-py-metrics",pod="a"}': "0x60", 'up{job="capmox-py-metrics",pod="b"}': "1x19 0x40"},
        (29, 30),
        {},
        "No replica of the controller answers Prometheus, so its other alerts cannot fire.",
    ),
    "CapmoxPyMachineWaiting": (
        {
            'capmox_py_machine_pending_seconds{cluster="a/shop",machine="a/m",reason="Migrating"}': "0+60x21 stale",
            'capmox_py_machine_pending_seconds{cluster="a/shop",machine="a/m",reason="Cloning"}': "_x22 1320+60x9",
            'capmox_py_machine_pending_seconds{cluster="a/shop",machine="a/done",reason="Cloning"}': "0+60x19 stale",
        },
        (22, 23),
        CLUSTER | {"machine": "a/m"},
        "The machine a/m is not provisioned after 23m 0s.",
    ),
    "CapmoxPyDatacenterUnreachable": (
        {
            'capmox_py_proxmox_up{cluster="a/shop",reason="ProxmoxUnreachable"}': "0x2 stale",
            'capmox_py_proxmox_up{cluster="a/shop",reason="ProxmoxUnauthorized"}': "_x3 0x9",
            'capmox_py_proxmox_up{cluster="a/well"}': "1x12",
        },
        (4, 5),
        CLUSTER,
        "The controller cannot use the Proxmox of the cluster a/shop.",
    ),
    "CapmoxPyQuotaNearlyUsed": (
        {
            'capmox_py_quota_used{quota="team",resource="cpu"}': "90x20",
            'capmox_py_quota_hard{quota="team",resource="cpu"}': "100x20",
            'capmox_py_quota_used{quota="team",resource="memory"}': "89x20",
            'capmox_py_quota_hard{quota="team",resource="memory"}': "100x20",
            'capmox_py_quota_used{quota="team",resource="pci/gpu"}': "1x20",
            'capmox_py_quota_hard{quota="team",resource="pci/gpu"}': "0x20",
            'capmox_py_quota_used{quota="team",resource="storage"}': "500x20",
        },
        (14, 15),
        {"quota": "team", "resource": "cpu"},
        "The quota team has used 90% of its cpu.",
    ),
    "CapmoxPyControlPlaneOnOneHost": (
        {
            'capmox_py_control_plane_spread{cluster="a/shop",reason="SameHost"}': "0x40",
            'capmox_py_control_plane_spread{cluster="a/rolling",reason="SameHost"}': "0x20 stale",
            'capmox_py_control_plane_spread{cluster="a/racked",reason="SameFailureDomain"}': "0x40",
            'capmox_py_control_plane_spread{cluster="a/well",reason="Spread"}': "1x40",
        },
        (29, 30),
        CLUSTER,
        "One host holds most of the control plane of the cluster a/shop.",
    ),
    "CapmoxPyHostLost": (
        {
            'capmox_py_host_lost{datacenter="dc",host="pve2"}': "0x9 1x9",
            'capmox_py_host_lost{datacenter="dc",host="rebooting"}': "0x19",
        },
        (10, 11),
        {"datacenter": "dc", "host": "pve2"},
        "The host pve2 of dc counts as lost.",
    ),
    "CapmoxPyLeftoverStuck": (
        {
            'capmox_py_leftovers{cluster="a/shop",host="pve2",reason="VMLocked"}': "1x20",
            'capmox_py_leftovers{cluster="a/shop",host="pve3",reason="HostOffline"}': "2x20",
        },
        (14, 15),
        CLUSTER | {"host": "pve2"},
        "A deleted machine of a/shop has left a VM on pve2 that may be running.",
    ),
    "CapmoxPyLeftoverWaiting": (
        {
            'capmox_py_leftovers{cluster="a/shop",host="pve2",reason="HostOffline"}': "1x1500",
            'capmox_py_leftovers{cluster="a/shop",host="pve3",reason="HostOffline"}': "1x600 stale",
        },
        (1439, 1440),
        CLUSTER | {"host": "pve2"},
        "A deleted machine of a/shop has had a VM left on pve2 for a day.",
    ),
}


@pytest.fixture
def promtool(e2e_cache, tmp_path):
    def promtool(*arguments, **files):
        for name, content in files.items():
            (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(content))
        command = [e2e_cache / "promtool/usr/bin/promtool", *arguments]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return promtool


@pytest.mark.parametrize("name", ALERTS)
def test_an_alert_fires_on_time_and_for_nothing_else(name, promtool):
    series, (quiet, firing), labels, summary = CASES[name]
    rule = ALERTS[name]
    alert = {"exp_labels": labels | rule["labels"], "exp_annotations": rule["annotations"] | {"summary": summary}}
    test = {
        "interval": "1m",
        "input_series": [{"series": each, "values": values} for each, values in series.items()],
        "alert_rule_test": [
            {"alertname": name, "eval_time": f"{quiet}m", "exp_alerts": []},
            {"alertname": name, "eval_time": f"{firing}m", "exp_alerts": [alert]},
        ],
    }
    case = {"rule_files": ["rules.yaml"], "evaluation_interval": "1m", "tests": [test]}
    assert "SUCCESS" in promtool("test", "rules", "case.yaml", rules=RULES, case=case)


def test_every_query_of_the_dashboard_is_valid(promtool):
    queries = [target["expr"].replace("$__rate_interval", "2m") for target in TARGETS]
    rules = [{"record": f"query{number}", "expr": query} for number, query in enumerate(queries)]
    said = promtool("check", "rules", "rules.yaml", rules={"groups": [{"name": "dashboard", "rules": rules}]})
    assert f"SUCCESS: {len(TARGETS)} rules found" in said
