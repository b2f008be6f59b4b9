"""One machine template serves every Kubernetes version and CPU type."""

import pytest

from capmox_py.kube import capi
from tests.controllers.rig import a_lab, a_template

BY_VERSION = {
    "sourceNode": None,
    "templateID": None,
    "templateSelector": {"matchTags": ["k8s"], "useMachineVersion": True},
}


def test_each_machine_is_cloned_from_the_template_of_its_version(rig):
    rig.start(a_lab(guests=[a_template(tags="k8s;v1.33.1"), a_template(9001, tags="k8s;v1.34.3")]))
    rig.cluster()

    rig.provisioned(rig.machine(**BY_VERSION))
    assert rig.record()["placement"]["source"]["vmid"] == 9001


@pytest.mark.parametrize(
    ("version", "reason", "saying"),
    [("v1.35.0", "TemplateNotFound", "k8s, v1.35.0"), (None, "InvalidConfiguration", "spec.version")],
)
def test_a_version_without_a_template_is_named(rig, version, reason, saying):
    rig.start(a_lab(guests=[a_template(tags="k8s;v1.34.3")]), controller=False)
    rig.cluster()
    rig.patch(rig.machine(**BY_VERSION), {"spec": {"version": version}}, capi.MACHINE)
    rig.start_controller()

    rig.reaches(reason, saying=saying)


@pytest.mark.parametrize(
    ("inherited", "cpu_type", "expected"),
    [
        pytest.param(None, "x86-64-v3", "x86-64-v3", id="a template with the default"),
        pytest.param("kvm64,flags=+aes", "host", "host,flags=+aes", id="its flags stay"),
        pytest.param("kvm64,flags=+aes", "host,flags=-pcid", "host,flags=-pcid", id="unless others are given"),
        pytest.param("host", None, "host", id="by default the template's"),
    ],
)
def test_the_cpu_type(rig, inherited, cpu_type, expected):
    rig.start(a_lab(guests=[a_template(cpu=inherited)]))
    rig.cluster()

    rig.provisioned(rig.machine(cpuType=cpu_type))
    assert rig.vm().config["cpu"] == expected
