"""The release against clusterctl's contract for providers."""

import re
import subprocess

import pytest

from capmox_py import __version__
from tests.release.files import CLUSTER_SCOPED, IMAGE, NAMESPACE, PROJECT, of_kind, read, the


def test_it_is_a_local_repository(release):
    assert release.parts[-2:] == ("infrastructure-proxmox-py", f"v{__version__}")
    assert sorted(path.name for path in release.iterdir()) == [
        "cluster-template-auto.yaml",
        "cluster-template-flatcar.yaml",
        "cluster-template-talos.yaml",
        "cluster-template-topology.yaml",
        "cluster-template.yaml",
        "clusterclass-proxmox-py.yaml",
        "infrastructure-components.yaml",
        "metadata.yaml",
    ]


def test_the_metadata_lists_this_version_under_the_crds_contract(release, components):
    major, minor = map(int, __version__.split(".")[:2])
    series = the(read(release / "metadata.yaml"), "Metadata")["releaseSeries"]
    assert {"major": major, "minor": minor, "contract": "v1beta2"} in series
    crds = of_kind(components, "CustomResourceDefinition")
    labels = {crd["spec"]["names"]["kind"]: crd["metadata"]["labels"] for crd in crds}
    for kind in ("ProxmoxCluster", "ProxmoxClusterTemplate", "ProxmoxMachine", "ProxmoxMachineTemplate"):
        assert labels[kind]["cluster.x-k8s.io/v1beta2"] == "v1alpha2"


def test_every_component_is_labelled_and_in_the_one_namespace(components):
    assert the(components, "Namespace")["metadata"]["name"] == NAMESPACE
    for obj in components:
        assert obj["metadata"]["labels"]["cluster.x-k8s.io/provider"] == "infrastructure-proxmox-py"
        assert obj["metadata"].get("namespace") == (None if obj["kind"] in CLUSTER_SCOPED else NAMESPACE)


def test_the_manager_runs_the_image(components):
    pod = the(components, "Deployment")["spec"]["template"]["spec"]
    assert [(container["name"], container["image"]) for container in pod["containers"]] == [("manager", IMAGE)]
    assert [container["image"] for container in pod["initContainers"]] == [IMAGE]


def test_every_webhook_reaches_the_pod_under_a_certificate_that_it_trusts(components):
    service, certificate = the(components, "Service"), the(components, "Certificate")
    pod = the(components, "Deployment")["spec"]["template"]
    admission = the(components, "ValidatingWebhookConfiguration")
    callers = [(admission, webhook) for webhook in admission["webhooks"]] + [
        (crd, crd["spec"]["conversion"]["webhook"])
        for crd in of_kind(components, "CustomResourceDefinition")
        if len(crd["spec"]["versions"]) > 1
    ]
    for obj, webhook in callers:
        target = webhook["clientConfig"]["service"]
        assert (target["namespace"], target["name"]) == (NAMESPACE, service["metadata"]["name"])
        assert f"{target['name']}.{NAMESPACE}.svc" in certificate["spec"]["dnsNames"]
        injected = obj["metadata"]["annotations"]["cert-manager.io/inject-ca-from"]
        assert injected == f"{NAMESPACE}/{certificate['metadata']['name']}"
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    assert {"secretName": certificate["spec"]["secretName"]} in [v.get("secret") for v in pod["spec"]["volumes"]]


def test_nothing_is_an_escape_or_an_empty_default_to_clusterctl(release):
    """It rewrites escapes, in a CRD's pattern too, and takes a variable with an empty default for a required one."""
    for path in release.iterdir():
        assert re.findall(r"\$\$|\\\\|\\/|\$\{\w+:?[=-]\}", path.read_text()) == [], path.name


def test_the_cluster_class_has_no_variables_or_namespaces(release):
    assert not re.search(r"\$\{|^  namespace:", (release / "clusterclass-proxmox-py.yaml").read_text(), re.MULTILINE)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["out"], "--image is missing"),
        (["out", "--image"], "--image needs a value"),
        (["--image", IMAGE], "DIR is missing"),
        (["out", "--image", "team/capmox-py:v1"], "needs a registry"),
        (["out", "--image=example.com/capmox-py"], "a tag or digest"),
        (["out", "--image", f"{IMAGE}\nhostNetwork: true"], "a tag or digest"),
        (["out", "--tag", "v1"], "unknown option --tag"),
    ],
)
def test_bad_arguments_write_nothing(arguments, message, tmp_path):
    result = subprocess.run([PROJECT / "hack/release", *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [])
    assert message in result.stderr
