"""Failures as Proxmox words them. The same error ends a request or, inside a task, becomes its exit status."""


class ApiError(Exception):
    """Proxmox answers 500 to nearly everything, "not found" and conflicts included."""

    def __init__(self, message: str, status: int = 500, errors: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.status = status
        self.errors = errors


def bad_parameters(errors: dict[str, str]) -> ApiError:
    return ApiError("Parameter verification failed.", 400, errors)


def forbidden(detail: str = "") -> ApiError:
    return ApiError(f"Permission check failed ({detail})" if detail else "Permission check failed", 403)


def timed_out() -> ApiError:
    """Returns the error of a host that gave up on the next one, which may do the work all the same."""
    return ApiError("Connection timed out", 596)
