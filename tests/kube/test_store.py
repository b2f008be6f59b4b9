"""The orders in which lists, watch events and the answers to writes can overtake each other."""

import pytest

from capmox_py.kube.objects import Key
from capmox_py.kube.store import Store


def at(version, name="a", uid="first", **metadata):
    return {"metadata": {"name": name, "uid": uid, "resourceVersion": str(version)} | metadata}


def play(store, script):
    for step in script.split():
        road, version = step[:-1], int(step[-1])
        match road:
            case "wrote":
                store.fold_write(at(version))
            case "finalized":
                store.fold_write(at(version, deletionTimestamp="now"))
            case "saw":
                store.fold_event("MODIFIED", at(version))
            case "gone":
                store.fold_event("DELETED", at(version))
            case "successor":
                store.fold_write(at(version, uid="second"))


def listening(store):
    heard = []
    store.subscribe(lambda old, new: heard.append(new and int(new["metadata"]["resourceVersion"])))
    return heard


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        pytest.param("wrote1 saw1", [1], id="the echo of a write is silent"),
        pytest.param("saw1 wrote1", [1], id="so is an answer that the watch overtook"),
        pytest.param("wrote3 saw1 saw2 saw3 saw4", [3, 4], id="late events roll nothing back"),
        pytest.param("saw1 gone2 wrote1", [1, None], id="a late answer resurrects nothing"),
        pytest.param("saw1 finalized3 saw2 saw3 gone4", [1, None], id="nor do events after the last finalizer"),
        pytest.param("saw1 successor4 saw2 gone3", [1, None, 4], id="a late deletion spares the successor"),
    ],
)
def test_the_cache_only_moves_forward(script, expected):
    store = Store({}, None)
    heard = listening(store)
    play(store, script)
    assert heard == expected
    assert bool(store.keys()) == (expected[-1] is not None)


@pytest.mark.parametrize(
    ("meanwhile", "listed", "expected"),
    [
        pytest.param("", [], [1, None], id="what is missing was deleted"),
        pytest.param("", [at(1)], [1], id="what is unchanged is silent"),
        pytest.param("wrote7", [at(2)], [1, 7], id="a write during the list stands"),
        pytest.param("successor7", [], [1, None, 7], id="so does a create"),
        pytest.param("finalized2", [at(2)], [1, None], id="and a deletion"),
    ],
)
def test_listing_again(meanwhile, listed, expected):
    store = Store({}, None)
    heard = listening(store)
    play(store, "saw1")

    def pages():
        play(store, meanwhile)
        yield listed, "5"

    store.fold_list(pages())
    assert heard == expected


def test_a_server_restored_from_backup_is_believed():
    store = Store({}, None)
    heard = listening(store)
    play(store, "saw9")
    store.fold_list([([at(2)], "3")])
    play(store, "saw4")
    assert heard == [9, 2, 4]


def test_a_failing_index_or_handler_affects_nothing_else():
    store = Store({"zone": lambda obj: [obj["metadata"]["zone"]]}, None)
    store.subscribe(lambda old, new: new["metadata"]["zone"])
    heard = listening(store)
    store.fold_list([([at(1, "bad"), at(2, "good", zone="x")], "2")])
    assert heard == [1, 2]
    assert store.keys_by_index("zone", "x") == [Key("", "good")]
    store.fold_event("MODIFIED", at(3, "good", zone="y"))
    assert (store.by_index("zone", "x"), store.count_by_index("zone", "y")) == ([], 1)
