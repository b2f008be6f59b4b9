# What Proxmox cannot say about a host. `capmox-py discover` prints numaNodes: copy them here, or apply them as its
# output says. `kubectl apply` of another file for the same host removes what this one has set.
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxHost
metadata:
  name: pve1
  labels: {topology.kubernetes.io/zone: rack-a}
spec:
  reservedMemoryMiB: 8192
  numaNodes:
    - {id: 0, cpus: "0-15,32-47", memoryMiB: 65536, distances: [10, 21]}
    - {id: 1, cpus: "16-31,48-63", memoryMiB: 65536, distances: [21, 10]}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxHost
metadata:
  name: pve2
  labels: {topology.kubernetes.io/zone: rack-b}
spec:
  taints: [{key: gpu, effect: NoSchedule}]
