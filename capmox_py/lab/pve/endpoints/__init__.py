"""The calls that the simulator answers, one module for each subject. Importing a module registers its routes."""

from capmox_py.lab.pve.endpoints import (
    access,
    agent,
    clone,
    cluster,
    config,
    destroy,
    ha,
    hosts,
    listings,
    migrate,
    pools,
    power,
    storage,
    tasks,
)

__all__ = [
    "access",
    "agent",
    "clone",
    "cluster",
    "config",
    "destroy",
    "ha",
    "hosts",
    "listings",
    "migrate",
    "pools",
    "power",
    "storage",
    "tasks",
]
