# The cluster of all the machines here.
objects:
- kind: ProxmoxCluster
  metadata:
    name: c
    labels: {cluster.x-k8s.io/cluster-name: c}
    finalizers: [proxmoxcluster.infrastructure.cluster.x-k8s.io]
    ownerReferences:
    - {apiVersion: cluster.x-k8s.io/v1beta2, blockOwnerDeletion: true, controller: true, kind: Cluster, name: c}
  spec:
    allowedNodes: [pve1, pve2]
    controlPlaneEndpoint: {host: 192.0.2.10, port: 6443}
    dnsServers: [192.0.2.53]
    externalManagedControlPlane: false
    ipv4Config:
      addresses: [192.0.2.20-192.0.2.250]
      gateway: 192.0.2.1
      metric: 100
      prefix: 24
  status:
    conditions:
    - {lastTransitionTime: '2026-12-28T23:46:06Z', message: '', observedGeneration: 1, reason: AllGuestsVisible, status: 'True', type: InventoryComplete}
    - {lastTransitionTime: '2026-12-28T23:46:06Z', message: '', observedGeneration: 1, reason: Provisioned, status: 'True', type: Ready}
    - {lastTransitionTime: '2026-12-28T23:46:06Z', message: '', observedGeneration: 1, reason: Provisioned, status: 'True', type: ProxmoxAvailable}
    - {lastTransitionTime: '2026-12-28T23:46:06Z', message: '', observedGeneration: 1, reason: NotPaused, status: 'False', type: Paused}
    inClusterIPPoolRef:
    - {name: c-v4-icip}
    inClusterZoneRef:
    - inClusterIPPoolRefV4: {name: c-v4-icip}
      zone: default
    initialization: {provisioned: true}
- kind: InClusterIPPool
  metadata:
    name: c-v4-icip
    labels: {cluster.x-k8s.io/cluster-name: c, topology.kubernetes.io/proxmox-zone: default}
    annotations:
      ipam.capmox.cluster.x-k8s.io/gateway-metric: '100'
      ipam.capmox.cluster.x-k8s.io/ip-family: ipv4
      metric: '100'
    finalizers: [ipam.cluster.x-k8s.io/ProtectPool]
    ownerReferences:
    - {apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2, blockOwnerDeletion: true, controller: true, kind: ProxmoxCluster, name: c}
  spec:
    addressReuseGracePeriodSeconds: 60
    addresses: [192.0.2.20-192.0.2.250]
    gateway: 192.0.2.1
    prefix: 24
