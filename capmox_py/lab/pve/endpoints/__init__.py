"""The calls that the simulator answers, one module for each subject. Importing a module registers its routes."""

from capmox_py.lab.pve.endpoints import (
    access,
    accounts,
    agent,
    clone,
    cluster,
    config,
    destroy,
    ha,
    hosts,
    imports,
    listings,
    migrate,
    pools,
    power,
    storage,
    tasks,
)

__all__ = [
    "access",
    "accounts",
    "agent",
    "clone",
    "cluster",
    "config",
    "destroy",
    "ha",
    "hosts",
    "imports",
    "listings",
    "migrate",
    "pools",
    "power",
    "storage",
    "tasks",
]
