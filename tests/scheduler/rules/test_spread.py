import pytest

from tests.scheduler.builders import Datacenter, a_datacenter, a_member, a_request, a_taint, feasible, refusals, scores

HOST = "kubernetes.io/hostname"


def hard(key=HOST, max_skew=1, **fields):
    return {"topologyKey": key, "maxSkew": max_skew, "whenUnsatisfiable": "DoNotSchedule", **fields}


def soft(key=HOST, max_skew=1, **fields):
    return hard(key, max_skew, **fields) | {"whenUnsatisfiable": "ScheduleAnyway"}


def spread(*constraints, **request):
    return a_request(hints={"topologySpreadConstraints": list(constraints)}, **request)


def with_siblings(*counts, lab=None):
    lab = lab or a_datacenter(len(counts))
    for host, count in zip(lab.hosts, counts, strict=True):
        for _ in range(count):
            lab.put(host)
    return lab


def zoned(*zones):
    lab = Datacenter().template()
    for number, zone in enumerate(zones, 1):
        lab.host(f"pve{number}", labels=zone and {"zone": zone})
    return lab


def test_a_hard_constraint_refuses_the_fullest_domain():
    lab = with_siblings(3, 2, 2)

    assert refusals(lab.decide(spread(hard()))) == {"pve1": f"spread: {HOST}=pve1 would have a skew of 2; maxSkew is 1"}
    assert refusals(lab.decide(spread(hard(max_skew=2)))) == {}


def test_too_few_domains_count_from_zero():
    found = refusals(with_siblings(3, 2, 2).decide(spread(hard(minDomains=4))))

    assert list(found) == ["pve1", "pve2", "pve3"]
    assert found["pve2"].endswith("a skew of 3; maxSkew is 1, with 3 of minDomains 4")


@pytest.mark.parametrize(
    ("counts", "constraints", "expected"),
    [
        pytest.param((0, 1, 4), [], [100, 66, 0], id="the default"),
        pytest.param((0, 1, 4), [soft()], [100, 66, 0], id="maxSkew 1"),
        pytest.param((0, 1, 4), [soft(max_skew=5)], [100, 80, 40], id="a higher maxSkew shrinks the gaps"),
        pytest.param((0, 1, 4), [soft(max_skew=100)], [100, 98, 94], id="until load decides"),
        pytest.param((10, 11, 14), [soft()], [100, 91, 69], id="so does a larger group"),
        pytest.param((0, 1, 4), [hard(max_skew=9)], [100, 100, 100], id="any constraint replaces the default"),
    ],
)
def test_soft_scores(counts, constraints, expected):
    assert scores(with_siblings(*counts).decide(spread(*constraints)), "spread") == expected


def test_domains_add_up_their_hosts_and_a_host_without_the_label_is_in_none():
    lab = with_siblings(1, 0, 0, 0, lab=zoned("a", "a", "b", None))

    assert refusals(lab.decide(spread(hard("zone"))))["pve4"] == "spread: has no label zone"
    assert feasible(lab.decide(spread(hard("zone")))) == ["pve3"]
    assert scores(lab.decide(spread(soft("zone"))), "spread") == [0, 0, 100, 0]


def test_soft_constraints_are_summed_and_then_rounded():
    """Raw: ln 4 + ln 5 = 2.996, ln 4 = 1.386 and 0."""
    lab = with_siblings(1, 0, 0, lab=zoned("a", "a", "b"))

    assert scores(lab.decide(spread(soft("zone"), soft())), "spread") == [0, 66, 100]


@pytest.mark.parametrize(
    ("empty_host", "fields", "request_", "holds_back"),
    [
        pytest.param({"gib": 1}, {}, {}, True, id="a full host is a domain"),
        pytest.param({"state": "offline"}, {}, {}, False, id="an offline one is not"),
        pytest.param({"unschedulable": True}, {}, {}, False, id="nor an unschedulable one"),
        pytest.param({}, {}, {"allowedNodes": ["pve1"]}, False, id="nor one that is not allowed"),
        pytest.param(
            {}, {"nodeAffinityPolicy": "Ignore"}, {"allowedNodes": ["pve1"]}, True, id="unless that is ignored"
        ),
        pytest.param({"taints": [a_taint("a:NoSchedule")]}, {}, {}, True, id="a tainted one is"),
        pytest.param(
            {"taints": [a_taint("a:NoSchedule")]}, {"nodeTaintsPolicy": "Honor"}, {}, False, id="unless honoured"
        ),
    ],
)
def test_which_hosts_form_domains(empty_host, fields, request_, holds_back):
    lab = with_siblings(1).host("pve2", **empty_host)

    assert ("pve1" in refusals(lab.decide(spread(hard(**fields), **request_)))) == holds_back


CONTROL_PLANE, LONE = {"control_plane": True}, {"deployment": None}
DB, WEB = {"labels": {"app": "db"}}, {"labels": {"app": "web"}}
BY_DB = {"labelSelector": {"matchLabels": {"app": "db"}}}


@pytest.mark.parametrize(
    ("new", "other", "fields", "counted"),
    [
        pytest.param({}, {}, {}, True, id="the same deployment"),
        pytest.param({}, {"deployment": "gpu"}, {}, False, id="another deployment"),
        pytest.param({}, {"cluster": "other"}, {}, False, id="another cluster"),
        pytest.param({}, {"namespace": "other"}, {}, False, id="another namespace"),
        pytest.param({}, {"deleting": True}, {}, False, id="one that is being deleted"),
        pytest.param(CONTROL_PLANE, CONTROL_PLANE, {}, True, id="the control plane"),
        pytest.param(CONTROL_PLANE, {}, {}, False, id="a worker is no control plane's sibling"),
        pytest.param(LONE, {}, {}, True, id="a lone worker counts all workers"),
        pytest.param(LONE, CONTROL_PLANE, {}, False, id="but not the control plane"),
        pytest.param(DB, DB | {"cluster": "other", "deployment": "x"}, BY_DB, True, id="a selector crosses clusters"),
        pytest.param(DB, DB | {"namespace": "other"}, BY_DB, False, id="but not namespaces"),
        pytest.param(DB, WEB, BY_DB, False, id="a selector replaces the siblings"),
        pytest.param(WEB, DB, BY_DB, False, id="a machine that its selector misses adds no skew"),
        pytest.param({}, CONTROL_PLANE, {"labelSelector": {}}, True, id="an empty selector counts all"),
        pytest.param(DB, WEB, {"matchLabelKeys": ["app"]}, False, id="matchLabelKeys narrows"),
        pytest.param(DB, DB, {"matchLabelKeys": ["app", "absent"]}, True, id="and skips keys that the machine lacks"),
    ],
)
def test_who_is_counted(new, other, fields, counted):
    lab = a_datacenter(2)
    lab.put("pve1", a_member(**other))

    assert ("pve1" in refusals(lab.decide(spread(hard(**fields), member=a_member(**new))))) == counted


def test_a_machines_constraints_replace_the_clusters():
    request = spread(hard(), schedulerHints={"topologySpreadConstraints": []})

    assert scores(with_siblings(1, 0).decide(request), "spread") == [0, 100]


@pytest.mark.parametrize(("control_plane", "expected"), [(True, [0, 100]), (False, [100, 100])])
def test_packing_spreads_only_the_control_plane(control_plane, expected):
    lab = a_datacenter(2)
    lab.put("pve1", a_member(control_plane=control_plane))

    decision = lab.decide(a_request(a_member(control_plane=control_plane), hints={"strategy": "MostAllocated"}))

    assert scores(decision, "spread") == expected
