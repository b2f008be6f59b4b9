"""Answers questions about manifests and a datacenter with the controller's own code, and changes nothing."""
