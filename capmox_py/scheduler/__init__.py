"""Chooses a machine's host: (request, snapshot) -> decision. Pure: no I/O, no clock, no threads.

A caller shows a `Snapshot` an inventory, reads what `needs` asks for, calls `schedule`, and makes the next decision
on a fork that has the machine.
"""
