# The clone is done, and its UUID is not recorded yet.
objects:
- kind: ProxmoxMachine
  metadata:
    name: cloned
    labels: {cluster.x-k8s.io/cluster-name: c}
    annotations:
      capmox-py.cluster.x-k8s.io/placement: '{"version":1,"datacenter":"${DATACENTER}","namespace":"${NAMESPACE}","name":"cloned","token":"1d7e095862e6b554e8fe9747","vmid":102,"placement":{"host":"pve1","size":{"memoryMiB":4096,"sockets":1,"cores":2,"memoryRequestMiB":4096,"cpuRequestMilli":2000},"source":{"vmid":9000,"host":"pve1","route":"local","storage":"ceph"},"isoStorage":"local","diskBytes":{"ceph":42949672960},"pciMappings":[]},"iso":{"host":"pve1","volume":"local:iso/capmox-py-102-1d7e095862e6b554e8fe9747.iso"},"provisioned":false}'
    finalizers: [proxmoxmachine.infrastructure.cluster.x-k8s.io]
    ownerReferences:
    - {apiVersion: cluster.x-k8s.io/v1beta2, blockOwnerDeletion: true, controller: true, kind: Machine, name: cloned}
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
    - {lastTransitionTime: '2026-12-28T23:46:14Z', message: 'waiting for the clone (VM 102, task on pve1)', observedGeneration: 1, reason: Cloning, status: 'False', type: Ready}
    - {lastTransitionTime: '2026-12-28T23:46:14Z', message: 'waiting for the clone (VM 102, task on pve1)', observedGeneration: 1, reason: Cloning, status: 'False', type: VirtualMachineProvisioned}
    - {lastTransitionTime: '2026-12-28T23:46:14Z', message: '', observedGeneration: 1, reason: NotPaused, status: 'False', type: Paused}
    proxmoxNode: pve1
    size: {cores: 2, cpuLimit: '2', cpuRequest: '2', memoryMiB: 4096, memoryRequestMiB: 4096, sockets: 1}
    taskRef: 'UPID:pve1:00000FA2:0005EC62:6B32F4C6:qmclone:9000:capmox@pve!lab:'
    vmStatus: pending
- kind: IPAddress
  metadata: {name: cloned-net0-00-inet}
  spec:
    address: 192.0.2.21
    claimRef: {name: cloned-net0-00-inet}
    gateway: 192.0.2.1
    poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: c-v4-icip}
    prefix: 24
- kind: IPAddressClaim
  metadata:
    name: cloned-net0-00-inet
    labels: {cluster.x-k8s.io/cluster-name: c, topology.kubernetes.io/proxmox-zone: default}
    annotations:
      ipam.capmox.cluster.x-k8s.io/default-gateway: 'true'
      ipam.capmox.cluster.x-k8s.io/pool-ref-counter: '0'
    finalizers: [ipam.cluster.x-k8s.io/ReleaseAddress]
    ownerReferences:
    - {apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2, blockOwnerDeletion: true, controller: true, kind: ProxmoxMachine, name: cloned}
  spec:
    clusterName: c
    poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: c-v4-icip}
vm:
  vmid: 102
  host: pve1
  status: stopped
  config:
    name: cloned
    memory: '2048'
    cores: 2
    agent: '1'
    boot: order=scsi0
    net0: virtio=BC:24:11:BD:74:8C,bridge=vmbr0
    smbios1: uuid=84bf27c7-92dd-4808-8f04-2317f9469c99
    description: Managed by capmox-py for ProxmoxMachine ${NAMESPACE}/cloned (token 1d7e095862e6b554e8fe9747)
    scsi0: ceph:vm-102-disk-0,size=20G
