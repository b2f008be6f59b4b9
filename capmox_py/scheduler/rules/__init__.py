"""The scheduling rules, one in each file."""

from capmox_py.scheduler.rule import Rule
from capmox_py.scheduler.rules import (
    allowed,
    cpu,
    fit,
    memory,
    migration,
    numa,
    pci,
    priority,
    quota,
    spread,
    state,
    storage,
    taints,
    template,
    usage,
)

# A host is refused by the first rule that objects. Those after Template may ask the cycle's state for the host's VM.
RULES: tuple[type[Rule], ...] = (
    allowed.Allowed,
    state.State,
    taints.Taints,
    template.Template,
    storage.Storage,
    quota.Quota,
    pci.Pci,
    memory.Memory,
    usage.Usage,
    cpu.Cpu,
    numa.Numa,
    spread.Spread,
    priority.Priority,
    migration.Migration,
    fit.Fit,
)
