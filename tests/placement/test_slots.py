from capmox_py.placement.slots import CloneSlots


def test_clones_on_one_storage_wait_in_order_and_another_storage_is_free():
    slots = CloneSlots(1, (woken := []).append)

    assert [slots.take(key, "ceph", "c") for key in ("a", "b", "c", "a")] == [True, False, False, True]
    assert slots.take("d", "nfs", "c")
    slots.leave("b")
    assert woken == []
    slots.leave("a")
    assert (woken, slots.take("c", "ceph", "c")) == (["c"], True)


def test_turns_alternate_between_clusters_however_long_one_line_is():
    slots = CloneSlots(1, (woken := []).append)
    for number in range(500):
        slots.take(f"big-{number}", "ceph", "big")
    for number in range(2):
        slots.take(f"small-{number}", "ceph", "small")

    slots.leave("big-0")
    for _ in range(4):
        slots.leave(woken[-1])

    assert woken == ["small-0", "big-1", "small-1", "big-2", "big-3"]


def test_a_clone_that_may_be_running_holds_a_slot_even_beyond_the_limit():
    slots = CloneSlots(1, (woken := []).append)
    slots.take("a", "ceph", "c")
    slots.take("b", "ceph", "c")
    slots.take("c", "ceph", "c")

    for key in ("restarted", "restarted", "b"):
        slots.occupy(key, "ceph")
    slots.leave("a")
    slots.leave("b")
    assert (woken, slots.take("c", "ceph", "c")) == ([], False)

    slots.leave("restarted")
    assert (woken, slots.take("c", "ceph", "c")) == (["c"], True)


def test_clones_that_another_process_may_have_sent_go_first_and_then_wait_their_turn_like_any_other():
    slots = CloneSlots(1, (woken := []).append)
    for key in "ab":
        slots.presume(key, [("ceph", None), ("ceph", "pve1")])

    assert [slots.take(key, ("ceph", None), "c") for key in ("new", "a")] == [False, False]
    assert slots.take("other", ("nfs", None), "c")
    slots.leave("b")
    assert woken == ["new"]
