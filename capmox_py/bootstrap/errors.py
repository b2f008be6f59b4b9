"""The one way in which making a guest's first-boot data fails."""


class BootstrapError(Exception):
    """Input that would give a guest that cannot join. The text reaches conditions, so it never quotes the payload."""
