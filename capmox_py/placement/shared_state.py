"""What all datacenters share. A quota counts across them, so their decisions take turns under one lock."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from capmox_py.kube.objects import Key
from capmox_py.placement.preemptions import Pending
from capmox_py.placement.quotas import Quotas


@dataclass
class SharedState:
    wake_drain: Callable[[Key], None] = lambda _: None  # of this Cluster, whose replacement waits in a line
    wake_preemption: Callable[[], None] = lambda: None  # a waiting machine has found victims
    quotas: Quotas = field(default_factory=Quotas)
    preemptions: Pending = field(default_factory=dict)
    lock: threading.RLock = field(default_factory=threading.RLock)
