"""The ProxmoxCluster controller."""
