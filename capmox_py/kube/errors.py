"""Failures of the Kubernetes API, sorted by what the caller can do about them."""

from http import HTTPStatus


class KubeError(Exception):
    """`status` is the HTTP status, or 0 if there was no answer. `message` is one line."""

    def __init__(self, status: int, message: str) -> None:
        self.status = status
        self.message = " ".join(message.split())
        super().__init__(self.message)


class NotFound(KubeError):
    """There is no such object, or no such kind."""


class Conflict(KubeError):
    """The object has changed since we read it, or exists already. Read it again."""


class Forbidden(KubeError):
    """RBAC or admission refuses."""


class Expired(KubeError):
    """The server no longer has the version that a watch or a paged list started from. List again."""


class Unavailable(KubeError):
    """It may work later. A write that ends like this may have taken effect all the same."""


_BY_STATUS: dict[int, type[KubeError]] = {
    HTTPStatus.UNAUTHORIZED: Unavailable,  # a pod's token is reread only once a minute
    HTTPStatus.FORBIDDEN: Forbidden,
    HTTPStatus.NOT_FOUND: NotFound,
    HTTPStatus.CONFLICT: Conflict,
    HTTPStatus.GONE: Expired,
    HTTPStatus.TOO_MANY_REQUESTS: Unavailable,
}


def error_for(status: int, message: str) -> KubeError:
    kind = Unavailable if status >= HTTPStatus.INTERNAL_SERVER_ERROR else _BY_STATUS.get(status, KubeError)
    return kind(status, message)
