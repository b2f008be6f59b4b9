"""The one way in which the local Kubernetes API fails."""


class LabError(Exception):
    """The message names the cause, and is fit to show to the user as it is."""
