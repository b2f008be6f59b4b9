"""A real Kubernetes API on loopback: etcd, kube-apiserver and the garbage collector, without nodes."""
