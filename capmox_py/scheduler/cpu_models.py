"""Whether a running VM's virtual CPU can be carried from one host's CPU to another's."""

import re

from capmox_py.datacenter import properties
from capmox_py.datacenter.config import VmConfig
from capmox_py.datacenter.mobility import Platform

_V2 = frozenset({"popcnt", "pni", "sse4_1", "sse4_2", "ssse3"})
_V2_AES = _V2 | {"aes"}
_V3 = _V2_AES | {"avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe", "xsave"}
_V4 = _V3 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}

# The least that a model needs; the first match counts. For any other, QEMU's own check fails the migration safely.
_FLAGS_BY_MODEL = {
    r"host$|max$|x86-64-v4|Skylake-Server|(Cascade|Cooper|Ice)lake|\w+Rapids|EPYC-(Genoa|Turin)": _V4,
    r"x86-64-v3|Haswell|Broadwell|Skylake|EPYC": _V3,
    r"(Sandy|Ivy)Bridge": _V2_AES | {"avx", "xsave"},
    r"x86-64-v2-AES|Westmere": _V2_AES,
    r"x86-64-v2|Nehalem": _V2,
}


def cpu_obstacle(config: VmConfig, source: Platform, target: Platform) -> str | None:
    """Says why the VM cannot go on running on the target's CPU."""
    cpu = properties.parse(config.options.get("cpu", ""), "cputype")
    model = cpu.get("cputype", "kvm64")
    if target.arch != source.arch:
        return f"is {target.arch}, and the VM runs on {source.arch}"
    if model in ("host", "max") and target.cpu_model != source.cpu_model:
        # Proxmox does not check this, and the guest can crash after a task that ends well.
        return f"has another CPU ({target.cpu_model}), and the VM has cpu: {model} on {source.cpu_model}"
    needed = next((flags for pattern, flags in _FLAGS_BY_MODEL.items() if re.match(pattern, model)), frozenset())
    added = {re.sub("[.-]", "_", flag[1:]) for flag in cpu.get("flags", "").split(";") if flag.startswith("+")}
    missing = ((needed | added) & source.cpu_flags) - target.cpu_flags
    return f"lacks the CPU flags {', '.join(sorted(missing))}, which cpu: {model} needs" if missing else None
