# It was adopted from CAPMOX, so its VM's notes name no machine.
objects:
- kind: ProxmoxMachine
  metadata:
    name: adopted
    labels: {cluster.x-k8s.io/cluster-name: c, topology.kubernetes.io/proxmox-zone: default}
    annotations:
      capmox-py.cluster.x-k8s.io/placement: '{"version":1,"datacenter":"${DATACENTER}","namespace":"${NAMESPACE}","name":"adopted","token":"ac618d7284e1f5254d17b346","vmid":200,"placement":{"host":"pve1","size":{"memoryMiB":4096,"sockets":1,"cores":2,"memoryRequestMiB":4096,"cpuRequestMilli":2000},"diskBytes":{},"pciMappings":[]},"uuid":"8d0c0ae3-a07f-4f49-ac40-0bad7699869d","addresses":{"net0":["192.0.2.28"],"default":["192.0.2.28"]},"provisioned":true}'
    finalizers: [proxmoxmachine.infrastructure.cluster.x-k8s.io]
    ownerReferences:
    - {apiVersion: cluster.x-k8s.io/v1beta2, blockOwnerDeletion: true, controller: true, kind: Machine, name: adopted}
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
    providerID: proxmox://8d0c0ae3-a07f-4f49-ac40-0bad7699869d
    sourceNode: pve1
    templateID: 9000
    virtualMachineID: 200
  status:
    addresses:
    - {address: adopted, type: Hostname}
    - {address: 192.0.2.28, type: InternalIP}
    bootstrapDataProvided: true
    conditions:
    - {lastTransitionTime: '2026-12-28T23:46:27Z', message: '', observedGeneration: 1, reason: Provisioned, status: 'True', type: Ready}
    - {lastTransitionTime: '2026-12-28T23:46:27Z', message: '', observedGeneration: 1, reason: Provisioned, status: 'True', type: VirtualMachineProvisioned}
    - {lastTransitionTime: '2026-12-28T23:46:27Z', message: '', observedGeneration: 1, reason: NotPaused, status: 'False', type: Paused}
    initialization: {provisioned: true}
    ipAddresses:
    - ipv4: [192.0.2.28]
      net: net0
    - ipv4: [192.0.2.28]
      net: default
    proxmoxNode: pve1
    size: {cores: 2, cpuLimit: '2', cpuRequest: '2', memoryMiB: 4096, memoryRequestMiB: 4096, sockets: 1}
    vmStatus: ready
- kind: IPAddress
  metadata: {name: adopted-net0-inet}
  spec:
    address: 192.0.2.28
    claimRef: {name: adopted-net0-inet}
    gateway: 192.0.2.1
    poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: c-v4-icip}
    prefix: 24
- kind: IPAddressClaim
  metadata:
    name: adopted-net0-inet
    labels: {cluster.x-k8s.io/cluster-name: c}
    finalizers: [ipam.cluster.x-k8s.io/ReleaseAddress]
    ownerReferences:
    - {apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2, blockOwnerDeletion: true, controller: true, kind: ProxmoxMachine, name: adopted}
  spec:
    poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: c-v4-icip}
vm:
  vmid: 200
  host: pve1
  status: running
  config:
    name: adopted
    memory: '4096'
    cores: 2
    agent: '1'
    boot: order=scsi0;ide0
    net0: virtio=BC:24:11:9A:22:53,bridge=vmbr0
    smbios1: uuid=8d0c0ae3-a07f-4f49-ac40-0bad7699869d
    sockets: 1
    ide0: none,media=cdrom
    scsi0: ceph:vm-200-disk-0,size=20G
