"""How a command fails, and the exit statuses that scripts rely on."""

DOES_NOT_FIT = 1  # the command ran, and found a machine without a host or a check that fails
CANNOT_RUN = 2  # bad input, or no connection


class CommandError(Exception):
    """One line that names the cause and the fix. `main` prints it and exits with CANNOT_RUN."""
