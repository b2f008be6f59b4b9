"""Where the API server keeps each kind. Stating it here spares the discovery requests."""

from dataclasses import dataclass
from urllib.parse import quote


@dataclass(frozen=True)
class Resource:
    group: str
    version: str
    kind: str
    plural: str
    namespaced: bool = True

    def __str__(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    def path(self, namespace: str | None = None, *rest: str) -> str:
        """Returns the URL path of the collection or, with a name and perhaps a subresource, of one object."""
        scope = ["namespaces", namespace] if self.namespaced and namespace else []
        tail = "/".join(quote(part, safe="") for part in [*scope, self.plural, *rest])
        return f"/{'apis' if self.group else 'api'}/{self.api_version}/{tail}"


SECRET = Resource("", "v1", "Secret", "secrets")
EVENT = Resource("", "v1", "Event", "events")
NAMESPACE = Resource("", "v1", "Namespace", "namespaces", namespaced=False)
LEASE = Resource("coordination.k8s.io", "v1", "Lease", "leases")
CRD = Resource("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", namespaced=False)
