"""`python mutant.py GUARD ARGUMENT...` is the `capmox-py` command with one guard taken out."""

import sys

from capmox_py.api.record import Record
from capmox_py.cli.main import main
from capmox_py.controllers.vm import proof


def _is_for_whatever_its_seal(record, namespace, name):
    return (record.namespace, record.name) == (namespace, name)


def _names_nobody(*_, **__):
    return False


GUARDS = {"seal": (Record.is_for, _is_for_whatever_its_seal), "notes": (proof.names_another, _names_nobody)}

if __name__ == "__main__":
    guard, stand_in = GUARDS[sys.argv.pop(1)]
    guard.__code__ = stand_in.__code__  # this also reaches the modules that have imported it by name
    main()
