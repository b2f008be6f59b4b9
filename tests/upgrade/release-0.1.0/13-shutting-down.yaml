# It is being deleted, and the shutdown's task is running.
objects:
- kind: ProxmoxMachine
  metadata:
    name: shutting-down
    labels: {cluster.x-k8s.io/cluster-name: c, topology.kubernetes.io/proxmox-zone: default}
    annotations:
      capmox-py.cluster.x-k8s.io/placement: '{"version":1,"datacenter":"${DATACENTER}","namespace":"${NAMESPACE}","name":"shutting-down","token":"e6e3105d1ef7ae781c5a2245","vmid":109,"placement":{"host":"pve1","size":{"memoryMiB":4096,"sockets":1,"cores":2,"memoryRequestMiB":4096,"cpuRequestMilli":2000},"source":{"vmid":9000,"host":"pve1","route":"local","storage":"ceph"},"isoStorage":"local","diskBytes":{"ceph":42949672960},"pciMappings":[]},"uuid":"6793122e-5617-4534-8ab1-7d26e61317c0","addresses":{"net0":["192.0.2.29"],"default":["192.0.2.29"]},"provisioned":true}'
    finalizers: [proxmoxmachine.infrastructure.cluster.x-k8s.io]
    ownerReferences:
    - {apiVersion: cluster.x-k8s.io/v1beta2, blockOwnerDeletion: true, controller: true, kind: Machine, name: shutting-down}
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
    providerID: proxmox://6793122e-5617-4534-8ab1-7d26e61317c0
    sourceNode: pve1
    templateID: 9000
    virtualMachineID: 109
  status:
    addresses:
    - {address: shutting-down, type: Hostname}
    - {address: 192.0.2.29, type: InternalIP}
    bootstrapDataProvided: true
    conditions:
    - {lastTransitionTime: '2026-12-28T23:46:30Z', message: 'waiting for the shutdown (VM 109, task on pve1)', observedGeneration: 3, reason: Deleting, status: 'False', type: Ready}
    - {lastTransitionTime: '2026-12-28T23:46:30Z', message: '', observedGeneration: 3, reason: Provisioned, status: 'True', type: VirtualMachineProvisioned}
    - {lastTransitionTime: '2026-12-28T23:46:30Z', message: '', observedGeneration: 3, reason: NotPaused, status: 'False', type: Paused}
    initialization: {provisioned: true}
    ipAddresses:
    - ipv4: [192.0.2.29]
      net: net0
    - ipv4: [192.0.2.29]
      net: default
    proxmoxNode: pve1
    size: {cores: 2, cpuLimit: '2', cpuRequest: '2', memoryMiB: 4096, memoryRequestMiB: 4096, sockets: 1}
    vmStatus: ready
- kind: IPAddress
  metadata: {name: shutting-down-net0-00-inet}
  spec:
    address: 192.0.2.29
    claimRef: {name: shutting-down-net0-00-inet}
    gateway: 192.0.2.1
    poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: c-v4-icip}
    prefix: 24
- kind: IPAddressClaim
  metadata:
    name: shutting-down-net0-00-inet
    labels: {cluster.x-k8s.io/cluster-name: c, topology.kubernetes.io/proxmox-zone: default}
    annotations:
      ipam.capmox.cluster.x-k8s.io/default-gateway: 'true'
      ipam.capmox.cluster.x-k8s.io/pool-ref-counter: '0'
    finalizers: [ipam.cluster.x-k8s.io/ReleaseAddress]
    ownerReferences:
    - {apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2, blockOwnerDeletion: true, controller: true, kind: ProxmoxMachine, name: shutting-down}
  spec:
    clusterName: c
    poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: c-v4-icip}
deleting: true
vm:
  vmid: 109
  host: pve1
  status: running
  config:
    name: shutting-down
    memory: '4096'
    cores: 2
    agent: '1'
    boot: order=scsi0;ide0
    net0: virtio=BC:24:11:0D:26:6C,bridge=vmbr0
    smbios1: uuid=6793122e-5617-4534-8ab1-7d26e61317c0
    description: Managed by capmox-py for ProxmoxMachine ${NAMESPACE}/shutting-down (token e6e3105d1ef7ae781c5a2245)
    scsi0: ceph:vm-109-disk-0,size=40G
    tags: ip_net0_192.0.2.29
    sockets: 1
    onboot: 1
    ide0: none,media=cdrom
seed:
  network-config: |
    "network":
      "version": 2
      "renderer": "networkd"
      "ethernets":
        "eth0":
          "match":
            "macaddress": "BC:24:11:0D:26:6C"
          "dhcp4": false
          "dhcp6": false
          "addresses":
          - "192.0.2.29/24"
          "routes":
          - "to": "0.0.0.0/0"
            "via": "192.0.2.1"
            "metric": 100
          "nameservers":
            "addresses":
            - "192.0.2.53"
  meta-data: |
    "instance-id": "6793122e-5617-4534-8ab1-7d26e61317c0"
    "local-hostname": "shutting-down"
    "hostname": "shutting-down"
    "kubernetes-version": "v1.34.3"
    "proxmox_node": "pve1"
    "zone": "default"
underWay:
  path: /nodes/pve1/qemu/109/status/shutdown
  params:
    timeout: '1'
    forceStop: '1'
