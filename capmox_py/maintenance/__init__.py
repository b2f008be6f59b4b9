"""What `drain`, `uncordon` and `rebalance --apply` do. They write only to Kubernetes; the controller does the rest."""
