"""What an admin can tune."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Settings:
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)  # has the PROXMOX_ variables
    namespace: str | None = None
    watch_filter: str | None = None
    concurrency: int = 10
    # How long a write whose reply was lost may still be on its way: four times Proxmox's limit for one hop.
    settle_seconds: float = 120
    # Clones queue for a storage's lock and give up after 10 s. Two keep it busy without that happening often.
    clones_per_storage: int = 2
    shutdown_seconds: int = 60
    poll_seconds: float = 10  # Proxmox renews its figures no more often than this
    max_backoff_seconds: float = 60
    allow_cross_namespace_credentials: bool = False
    only_proxmox: str | None = None  # a simulated lab's URL, so that no user's Secret leads it to a real one
