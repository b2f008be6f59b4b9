# The clone's UUID is recorded.
objects:
- kind: ProxmoxMachine
  metadata:
    name: identified
    labels: {cluster.x-k8s.io/cluster-name: c}
    annotations:
      capmox-py.cluster.x-k8s.io/placement: '{"version":1,"datacenter":"${DATACENTER}","namespace":"${NAMESPACE}","name":"identified","token":"26347eb3e8338ccba24fc00b","vmid":103,"placement":{"host":"pve1","size":{"memoryMiB":4096,"sockets":1,"cores":2,"memoryRequestMiB":4096,"cpuRequestMilli":2000},"source":{"vmid":9000,"host":"pve1","route":"local","storage":"ceph"},"isoStorage":"local","diskBytes":{"ceph":42949672960},"pciMappings":[]},"iso":{"host":"pve1","volume":"local:iso/capmox-py-103-26347eb3e8338ccba24fc00b.iso"},"uuid":"889dfcad-0750-4abf-91e3-59c21f471218","addresses":{"net0":["192.0.2.22"],"default":["192.0.2.22"]},"provisioned":false}'
    finalizers: [proxmoxmachine.infrastructure.cluster.x-k8s.io]
    ownerReferences:
    - {apiVersion: cluster.x-k8s.io/v1beta2, blockOwnerDeletion: true, controller: true, kind: Machine, name: identified}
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
    providerID: proxmox://889dfcad-0750-4abf-91e3-59c21f471218
    sourceNode: pve1
    templateID: 9000
    virtualMachineID: 103
  status:
    conditions:
    - {lastTransitionTime: '2026-12-28T23:46:16Z', message: 'waiting for the clone (VM 103, task on pve1)', observedGeneration: 1, reason: Cloning, status: 'False', type: Ready}
    - {lastTransitionTime: '2026-12-28T23:46:16Z', message: 'waiting for the clone (VM 103, task on pve1)', observedGeneration: 1, reason: Cloning, status: 'False', type: VirtualMachineProvisioned}
    - {lastTransitionTime: '2026-12-28T23:46:16Z', message: '', observedGeneration: 1, reason: NotPaused, status: 'False', type: Paused}
    proxmoxNode: pve1
    size: {cores: 2, cpuLimit: '2', cpuRequest: '2', memoryMiB: 4096, memoryRequestMiB: 4096, sockets: 1}
    taskRef: 'UPID:pve1:00000FA3:0005ECC3:6B32F4C8:qmclone:9000:capmox@pve!lab:'
    vmStatus: pending
- kind: IPAddress
  metadata: {name: identified-net0-00-inet}
  spec:
    address: 192.0.2.22
    claimRef: {name: identified-net0-00-inet}
    gateway: 192.0.2.1
    poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: c-v4-icip}
    prefix: 24
- kind: IPAddressClaim
  metadata:
    name: identified-net0-00-inet
    labels: {cluster.x-k8s.io/cluster-name: c, topology.kubernetes.io/proxmox-zone: default}
    annotations:
      ipam.capmox.cluster.x-k8s.io/default-gateway: 'true'
      ipam.capmox.cluster.x-k8s.io/pool-ref-counter: '0'
    finalizers: [ipam.cluster.x-k8s.io/ReleaseAddress]
    ownerReferences:
    - {apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2, blockOwnerDeletion: true, controller: true, kind: ProxmoxMachine, name: identified}
  spec:
    clusterName: c
    poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: c-v4-icip}
vm:
  vmid: 103
  host: pve1
  status: stopped
  config:
    name: identified
    memory: '2048'
    cores: 2
    agent: '1'
    boot: order=scsi0
    net0: virtio=BC:24:11:E4:4A:EC,bridge=vmbr0
    smbios1: uuid=889dfcad-0750-4abf-91e3-59c21f471218
    description: Managed by capmox-py for ProxmoxMachine ${NAMESPACE}/identified (token 26347eb3e8338ccba24fc00b)
    scsi0: ceph:vm-103-disk-0,size=20G
