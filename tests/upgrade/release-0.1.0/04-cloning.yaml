# The clone's task is running.
objects:
- kind: ProxmoxMachine
  metadata:
    name: cloning
    labels: {cluster.x-k8s.io/cluster-name: c}
    annotations:
      capmox-py.cluster.x-k8s.io/placement: '{"version":1,"datacenter":"${DATACENTER}","namespace":"${NAMESPACE}","name":"cloning","token":"14bb683c1462cfc1404ed116","vmid":101,"placement":{"host":"pve1","size":{"memoryMiB":4096,"sockets":1,"cores":2,"memoryRequestMiB":4096,"cpuRequestMilli":2000},"source":{"vmid":9000,"host":"pve1","route":"local","storage":"ceph"},"isoStorage":"local","diskBytes":{"ceph":42949672960},"pciMappings":[]},"iso":{"host":"pve1","volume":"local:iso/capmox-py-101-14bb683c1462cfc1404ed116.iso"},"provisioned":false}'
    finalizers: [proxmoxmachine.infrastructure.cluster.x-k8s.io]
    ownerReferences:
    - {apiVersion: cluster.x-k8s.io/v1beta2, blockOwnerDeletion: true, controller: true, kind: Machine, name: cloning}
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
    sourceNode: pve1
    templateID: 9000
  status:
    conditions:
    - {lastTransitionTime: '2026-12-28T23:46:12Z', message: 'waiting for the clone (VM 101, task on pve1)', observedGeneration: 1, reason: Cloning, status: 'False', type: Ready}
    - {lastTransitionTime: '2026-12-28T23:46:12Z', message: 'waiting for the clone (VM 101, task on pve1)', observedGeneration: 1, reason: Cloning, status: 'False', type: VirtualMachineProvisioned}
    - {lastTransitionTime: '2026-12-28T23:46:12Z', message: '', observedGeneration: 1, reason: NotPaused, status: 'False', type: Paused}
    proxmoxNode: pve1
    size: {cores: 2, cpuLimit: '2', cpuRequest: '2', memoryMiB: 4096, memoryRequestMiB: 4096, sockets: 1}
    taskRef: 'UPID:pve1:00000FA1:0005EC01:6B32F4C4:qmclone:9000:capmox@pve!lab:'
    vmStatus: pending
- kind: IPAddress
  metadata: {name: cloning-net0-00-inet}
  spec:
    address: 192.0.2.20
    claimRef: {name: cloning-net0-00-inet}
    gateway: 192.0.2.1
    poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: c-v4-icip}
    prefix: 24
- kind: IPAddressClaim
  metadata:
    name: cloning-net0-00-inet
    labels: {cluster.x-k8s.io/cluster-name: c, topology.kubernetes.io/proxmox-zone: default}
    annotations:
      ipam.capmox.cluster.x-k8s.io/default-gateway: 'true'
      ipam.capmox.cluster.x-k8s.io/pool-ref-counter: '0'
    finalizers: [ipam.cluster.x-k8s.io/ReleaseAddress]
    ownerReferences:
    - {apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2, blockOwnerDeletion: true, controller: true, kind: ProxmoxMachine, name: cloning}
  spec:
    clusterName: c
    poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: c-v4-icip}
underWay:
  path: /nodes/pve1/qemu/9000/clone
  params:
    newid: '101'
    name: cloning
    description: Managed by capmox-py for ProxmoxMachine ${NAMESPACE}/cloning (token 14bb683c1462cfc1404ed116)
    full: '1'
