# Its VM is destroyed, and its finalizer is still there.
objects:
- kind: ProxmoxMachine
  metadata:
    name: destroyed
    labels: {cluster.x-k8s.io/cluster-name: c, topology.kubernetes.io/proxmox-zone: default}
    annotations:
      capmox-py.cluster.x-k8s.io/placement: '{"version":1,"datacenter":"${DATACENTER}","namespace":"${NAMESPACE}","name":"destroyed","token":"0a11b06ba1531a6b0c791ce4","vmid":110,"placement":{"host":"pve1","size":{"memoryMiB":4096,"sockets":1,"cores":2,"memoryRequestMiB":4096,"cpuRequestMilli":2000},"source":{"vmid":9000,"host":"pve1","route":"local","storage":"ceph"},"isoStorage":"local","diskBytes":{"ceph":42949672960},"pciMappings":[]},"uuid":"cd7a621c-36f4-4b6e-8f80-1a3fa345eba8","addresses":{"net0":["192.0.2.30"],"default":["192.0.2.30"]},"provisioned":true}'
    finalizers: [proxmoxmachine.infrastructure.cluster.x-k8s.io]
    ownerReferences:
    - {apiVersion: cluster.x-k8s.io/v1beta2, blockOwnerDeletion: true, controller: true, kind: Machine, name: destroyed}
  spec:
    disks:
      bootVolume: {disk: scsi0, sizeGb: 40}
    full: true
    memoryMiB: 4096
    network:
      networkDevices:
      - {bridge: vmbr0, model: virtio, name: net0}
    numCores: 2
    numSockets: 1
    providerID: proxmox://cd7a621c-36f4-4b6e-8f80-1a3fa345eba8
    sourceNode: pve1
    templateID: 9000
    virtualMachineID: 110
  status:
    addresses:
    - {address: destroyed, type: Hostname}
    - {address: 192.0.2.30, type: InternalIP}
    bootstrapDataProvided: true
    conditions:
    - {lastTransitionTime: '2026-12-28T23:46:34Z', message: 'waiting for the removal of the VM (VM 110, task on pve1)', observedGeneration: 3, reason: Deleting, status: 'False', type: Ready}
    - {lastTransitionTime: '2026-12-28T23:46:33Z', message: '', observedGeneration: 3, reason: Provisioned, status: 'True', type: VirtualMachineProvisioned}
    - {lastTransitionTime: '2026-12-28T23:46:32Z', message: '', observedGeneration: 3, reason: NotPaused, status: 'False', type: Paused}
    initialization: {provisioned: true}
    ipAddresses:
    - ipv4: [192.0.2.30]
      net: net0
    - ipv4: [192.0.2.30]
      net: default
    proxmoxNode: pve1
    size: {cores: 2, cpuLimit: '2', cpuRequest: '2', memoryMiB: 4096, memoryRequestMiB: 4096, sockets: 1}
    vmStatus: ready
- kind: IPAddress
  metadata: {name: destroyed-net0-00-inet}
  spec:
    address: 192.0.2.30
    claimRef: {name: destroyed-net0-00-inet}
    gateway: 192.0.2.1
    poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: c-v4-icip}
    prefix: 24
- kind: IPAddressClaim
  metadata:
    name: destroyed-net0-00-inet
    labels: {cluster.x-k8s.io/cluster-name: c, topology.kubernetes.io/proxmox-zone: default}
    annotations:
      ipam.capmox.cluster.x-k8s.io/default-gateway: 'true'
      ipam.capmox.cluster.x-k8s.io/pool-ref-counter: '0'
    finalizers: [ipam.cluster.x-k8s.io/ReleaseAddress]
    ownerReferences:
    - {apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2, blockOwnerDeletion: true, controller: true, kind: ProxmoxMachine, name: destroyed}
  spec:
    clusterName: c
    poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: c-v4-icip}
deleting: true
