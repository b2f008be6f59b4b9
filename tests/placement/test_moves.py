"""What a migration is charged, from the record and whatever the listing says. VM 200 moves from pve1 to pve2."""

from dataclasses import replace

from capmox_py.api.placement import Migration
from tests.placement.builders import Live, a_lab, key, request


def test_a_listing_from_before_the_end_of_a_migration_does_not_free_its_target():
    live = Live(a_lab(2))
    live.place(request("m", gib=40))
    placed = live.datacenter.snapshot(live).machine(key("m"))
    on_source = replace(placed, vmid=200, arrived=True)
    migration = Migration(source="pve1", target=placed.placement.model_copy(update={"host": "pve2"}))
    live.lab.guest("pve1", 40, 2, vmid=200)
    live.poll()
    live.listed_at = live.clock.monotonic()

    live.datacenter.charge(key("m"), replace(on_source, migration=migration), 200)
    assert live.place(request("new", gib=40)) is None
    live.clock.advance(1)
    live.datacenter.charge(key("m"), replace(on_source, placement=migration.target), 200)

    assert live.place(request("new", gib=40)) == "pve1"
