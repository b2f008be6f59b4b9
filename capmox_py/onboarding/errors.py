"""How setting up Proxmox fails."""


class OnboardingError(Exception):
    """One line that names the cause and the fix."""
