"""The verdict on a guest's output. The status texts have the layouts of cloud-init 22.1 and 25.1."""

import json

import pytest

from capmox_py.bootstrap.seed import Payload
from capmox_py.bootstrap.verdict import command, judge

SENTINEL = "/run/cluster-api/bootstrap-success.complete"
KUBELET, NETPLAN = "/etc/kubernetes/kubelet.conf", "/usr/sbin/netplan"
THIS_BOOT, SCRIPTS = "/run/cloud-init/.instance-id", "/var/lib/cloud/instance/sem/config_scripts_user"
FIRST_BOOT, LATER_BOOT = [SCRIPTS, THIS_BOOT], [THIS_BOOT, SCRIPTS]
TOKEN = "abcdef.0123456789abcdef"
KUBEADM = Payload(f"## template: jinja\nruncmd: [kubeadm join --token {TOKEN} && touch {SENTINEL}]".encode(), None)
PLAIN = Payload(b"#cloud-config\nruncmd: [install-k3s]", "cloud-config")
FLATCAR = Payload(json.dumps({"source": f"data:,kubeadm{SENTINEL.replace('/', '%2F')}"}).encode(), "ignition")
JINJA = "Ignoring jinja template for part-001. Failed to render template. Missing end of comment tag"
# As cloud-init 22.4.2 logged the same fault in a guest.
HANDLER = "Failed calling handler JinjaTemplatePartHandler: [['text/jinja2']] (text/jinja2, part-001, 3)"
TRACEBACK = "jinja2.exceptions.TemplateSyntaxError: Missing end of comment tag"
BAD_YAML, NOT_MERGED = "Failed loading yaml blob. Invalid format at line 3", "Failed at merging in cloud config part"


def new(state="done", detail="DataSourceNoCloud [seed=/dev/sr0]", errors=(), warnings=()):
    errors = "".join(f"\n\t- {error}" for error in errors) or " []"
    warnings = "\nWARNING:" + "".join(f"\n\t- {warning}" for warning in warnings) if warnings else " {}"
    return f"...status: {state}\nextended_status: x\ndetail: {detail}\nerrors:{errors}\nrecoverable_errors:{warnings}\n"


def old(state="done", detail="DataSourceNoCloud [seed=/dev/sr0][dsmode=net]"):
    return f"....\nstatus: {state}\ntime: Mon, 02 Jan 2023 10:00:00 +0000\ndetail:\n{detail}\n"


def verdict(payload, status, files=FIRST_BOOT, log="", why="No such file or directory", stderr=""):
    absent = {SENTINEL, KUBELET, NETPLAN, THIS_BOOT, SCRIPTS} - set(files)
    stderr += "".join(f"ls: cannot access '{path}': {why}\n" for path in sorted(absent))
    return judge(payload, "--capmox-py--\n".join([status, "".join(f"{path}\n" for path in files), log]), stderr)


@pytest.mark.parametrize(
    ("payload", "status", "files", "state", "saying"),
    [
        (KUBEADM, new(), [SENTINEL, *FIRST_BOOT], "bootstrapped", ""),
        (KUBEADM, old(), [SENTINEL, *FIRST_BOOT], "bootstrapped", ""),
        (KUBEADM, new("disabled"), [SENTINEL], "bootstrapped", ""),
        (KUBEADM, new(), [KUBELET, *FIRST_BOOT], "failed", f"did not write {SENTINEL}; see /var/log/"),
        (KUBEADM, new(warnings=["schema"]), FIRST_BOOT, "failed", "cloud-init warned: WARNING: schema"),
        (KUBEADM, new(), [*LATER_BOOT, KUBELET], "unknown", "which a reboot removes"),
        (KUBEADM, new(), LATER_BOOT, "failed", "did not write"),
        (KUBEADM, new("error", errors=["a", "b"]), [SENTINEL], "failed", "cloud-init failed: a b;"),
        (KUBEADM, old("error", "('scripts-user', Oops)"), FIRST_BOOT, "failed", "failed: ('scripts-user', Oops)"),
        (KUBEADM, new(warnings=[JINJA]), FIRST_BOOT, "failed", f"dropped the user data: {JINJA}"),
        (PLAIN, new(warnings=[BAD_YAML, NOT_MERGED]), FIRST_BOOT, "failed", f"dropped the user data: {BAD_YAML}"),
        (PLAIN, new(warnings=[NOT_MERGED]), FIRST_BOOT, "bootstrapped", ""),
        (PLAIN, new(warnings=[BAD_YAML]), FIRST_BOOT, "bootstrapped", ""),
        (PLAIN, new(detail="DataSourceNone"), FIRST_BOOT, "failed", "the datasource None"),
        (PLAIN, old(detail="DataSourceNone"), FIRST_BOOT, "failed", "the datasource None"),
        (PLAIN, new("disabled", "by its generator"), [], "failed", "cloud-init is disabled (by its generator)"),
        (PLAIN, new("running"), [], "running", ""),
        (PLAIN, "[]", [], "unknown", "cannot tell"),
        (FLATCAR, "starting\nactivating\n", [SENTINEL], "bootstrapped", ""),
        (FLATCAR, "starting\ninactive\n", [], "running", ""),
        (FLATCAR, "degraded\nactivating\n", [], "running", ""),
        (FLATCAR, "starting\nfailed\n", [KUBELET], "failed", "kubeadm.service failed"),
        (FLATCAR, "running\ninactive\n", [], "failed", "check that Ignition read the ISO"),
        (FLATCAR, "running\ninactive\n", [KUBELET], "unknown", "which a reboot removes"),
        (FLATCAR, "", [], "unknown", "cannot ask systemd"),
    ],
)
def test_the_verdict(payload, status, files, state, saying):
    found = verdict(payload, status, files)
    assert (found.state, saying in found.message) == (state, True), found


def test_the_cause_is_quoted_from_the_log_without_the_token():
    log = f"[preflight] Running checks\nerror execution phase preflight: token {TOKEN} has expired\n"
    message = verdict(KUBEADM, new(), log=log).message
    assert message.endswith("says: error execution phase preflight: token [redacted] has expired")


def test_old_cloud_init_tells_of_dropped_data_only_in_its_log():
    assert verdict(KUBEADM, old(), log=f"jinja_template.py[WARNING]: {JINJA}").message.endswith(JINJA)


@pytest.mark.parametrize(
    ("payload", "status"),
    [
        pytest.param(KUBEADM, old(), id="22.4"),
        pytest.param(KUBEADM, new(warnings=[HANDLER]), id="23.4"),
        pytest.param(PLAIN, new(warnings=[HANDLER]), id="23.4, and no sentinel"),
    ],
)
def test_a_jinja_error_that_only_a_traceback_names_is_quoted(payload, status):
    found = verdict(payload, status, log=f"util.py[WARNING]: {HANDLER}\n{TRACEBACK}\n")
    assert found.reason == "BootstrapFailed"
    assert found.message.endswith(f"{HANDLER}; Jinja raised TemplateSyntaxError: Missing end of comment tag")


def test_a_jinja_error_is_quoted_without_the_token():
    log = f"jinja2.exceptions.TemplateSyntaxError: expected token 'end of print statement', got '{TOKEN}'"
    assert verdict(KUBEADM, old(), log=log).message.endswith("got '[redacted]'")


def test_what_the_agent_may_not_see_or_run_is_no_failure():
    assert verdict(KUBEADM, new(), why="Permission denied").state == "unknown"
    found = verdict(KUBEADM, "", stderr="sh: line 1: /usr/bin/cloud-init: Permission denied\n")
    assert (found.state, "cloud-init: Permission denied" in found.message) == ("unknown", True)


def test_the_verdict_tells_whether_the_guest_has_netplan():
    assert [verdict(PLAIN, new(), files).lacks_netplan for files in ([], [NETPLAN])] == [True, False]


def test_nothing_is_run_for_ignition_data_that_writes_no_sentinel():
    assert command(Payload(b"{}", "ignition")) is None
