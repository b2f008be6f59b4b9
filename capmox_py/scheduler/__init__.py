"""Chooses a machine's host: (request, ledger) -> decision. Pure: no I/O, no clock, no threads.

A caller shows the `Ledger` an inventory, reads what `needs` asks for, calls `schedule`, and assumes the placement
into the ledger before the next decision.
"""
