import pytest

from capmox_py.scheduler.needs import template_needs, template_size
from capmox_py.scheduler.options import vm_options
from tests.scheduler.builders import a_cluster, a_datacenter, a_machine, a_request

DEFAULT = {"limitRange": {"default": {"memoryMiB": 3072, "cpu": "2500m"}}}
UNSIZED = {"gib": None, "vcpus": None}


def override(memory, cpu_limit, cpu_request, **cluster):
    percents = {
        "memoryRequestToLimitPercent": memory,
        "limitCPUToMemoryPercent": cpu_limit,
        "cpuRequestToLimitPercent": cpu_request,
    }
    return {"resourceOverride": percents} | cluster


@pytest.fixture
def lab():
    return a_datacenter().template(memory="2048", sockets=2, cores=3)


@pytest.mark.parametrize(
    ("machine", "cluster", "expected"),
    [
        pytest.param({"gib": 8, "vcpus": 4}, DEFAULT, (8192, 1, 4), id="the spec"),
        pytest.param(UNSIZED, DEFAULT, (3072, 1, 3), id="else the default, as one socket rounded up"),
        pytest.param(UNSIZED, {}, (2048, 2, 3), id="else the template"),
        pytest.param({"gib": 0, "vcpus": None, "numCores": 8}, {}, (2048, 2, 8), id="field by field, with 0 as unset"),
    ],
)
def test_where_a_size_comes_from(lab, machine, cluster, expected):
    size = lab.decide(a_request(cluster=cluster, **machine)).placement.size

    assert (size.memory_mib, size.sockets, size.cores) == expected
    assert template_size(a_machine(**machine), a_cluster(**cluster), lab.snapshot) == size


BOUNDS = {"min": {"memoryMiB": 2048, "cpu": "500m"}, "max": {"cpu": 4}}


@pytest.mark.parametrize(
    ("mib", "cluster", "charge", "options"),
    [
        (12288, {}, (12288, 8000), {}),
        (12288, override(0, 0, 0), (12288, 8000), {}),
        (12288, override(75, 50, 20), (9216, 1200), {"balloon": 9216, "sockets": 1, "cores": 6, "cpuunits": 120}),
        (5000, override(33, 0, 15), (1650, 1200), {"balloon": 1650, "cpuunits": 120}),
        (800, override(29, 0, 0), (232, 8000), {"balloon": 232}),
        (3072, override(0, 50, 0), (3072, 1500), {"sockets": 1, "cores": 2, "cpulimit": "1.5"}),
        (16, override(1, 1, 1), (1, 1), {"balloon": 1, "sockets": 1, "cores": 1, "cpulimit": "0.001", "cpuunits": 1}),
        (
            6144,
            override(25, 100, 10, limitRange=BOUNDS),
            (2048, 500),
            {"balloon": 2048, "sockets": 1, "cores": 4, "cpuunits": 50},
        ),
    ],
)
def test_the_override_on_two_sockets_of_four_cores(lab, mib, cluster, charge, options):
    request = a_request(memoryMiB=mib, numSockets=2, numCores=4, cluster=cluster)

    placement = lab.decide(request).placement

    assert (placement.size.memory_request_mib, placement.size.cpu_request_milli) == charge
    assert (
        vm_options(placement, request.machine, lab.configs[9000]) == {"memory": mib, "sockets": 2, "cores": 4} | options
    )


@pytest.mark.parametrize(
    ("machine", "cluster", "words"),
    [
        ({"gib": 1}, {}, "1024 MiB is below limitRange.min.memoryMiB, 2048 MiB"),
        ({"gib": 1}, override(50, 0, 0), "1024 MiB is below"),
        ({"vcpus": 5}, override(0, 0, 10), "5000m is above limitRange.max.cpu, 4000m"),
        (UNSIZED, {}, "6000m is above"),
    ],
)
def test_a_machine_outside_the_range_gets_no_vm(lab, machine, cluster, words):
    request = a_request(cluster=cluster | {"limitRange": BOUNDS}, **machine)

    decision = lab.decide(request)

    assert (decision.placement, decision.reason) == (None, "OutsideLimitRange")
    assert words in decision.message
    assert template_size(request.machine, request.cluster, lab.snapshot) is None


def test_a_stated_size_needs_no_datacenter():
    assert template_size(a_machine(gib=8, vcpus=4), a_cluster()).vcpus == 4
    assert template_size(a_machine(gib=8, vcpus=None), a_cluster(**override(0, 100, 0))).vcpus == 8
    assert template_size(a_machine(**UNSIZED), a_cluster(**DEFAULT)).memory_mib == 3072
    assert template_size(a_machine(**UNSIZED), a_cluster()) is None


def test_of_differing_copies_the_smallest_is_promised():
    lab = a_datacenter(2).template("pve1", 9001, "k8s", memory=8192).template("pve2", 9002, "k8s", memory=4096)
    machine = a_machine(templateSelector={"matchTags": ["k8s"]}, **UNSIZED)

    assert template_needs(machine, lab.observed()).configs == {9001, 9002}
    assert template_size(machine, a_cluster(), lab.snapshot).memory_mib == 4096
