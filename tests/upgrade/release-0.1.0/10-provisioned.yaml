# It is provisioned, and has its ISO until its node joins.
objects:
- kind: ProxmoxMachine
  metadata:
    name: provisioned
    labels: {cluster.x-k8s.io/cluster-name: c, topology.kubernetes.io/proxmox-zone: default}
    annotations:
      capmox-py.cluster.x-k8s.io/placement: '{"version":1,"datacenter":"${DATACENTER}","namespace":"${NAMESPACE}","name":"provisioned","token":"ac5a57dd4a844077538fffaa","vmid":107,"placement":{"host":"pve1","size":{"memoryMiB":4096,"sockets":1,"cores":2,"memoryRequestMiB":4096,"cpuRequestMilli":2000},"source":{"vmid":9000,"host":"pve1","route":"local","storage":"ceph"},"isoStorage":"local","diskBytes":{"ceph":42949672960},"pciMappings":[]},"iso":{"host":"pve1","volume":"local:iso/capmox-py-107-ac5a57dd4a844077538fffaa.iso"},"uuid":"d242272a-6756-4fb1-93ef-21dfc40dd9e8","addresses":{"net0":["192.0.2.26"],"default":["192.0.2.26"]},"provisioned":true}'
    finalizers: [proxmoxmachine.infrastructure.cluster.x-k8s.io]
    ownerReferences:
    - {apiVersion: cluster.x-k8s.io/v1beta2, blockOwnerDeletion: true, controller: true, kind: Machine, name: provisioned}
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
    providerID: proxmox://d242272a-6756-4fb1-93ef-21dfc40dd9e8
    sourceNode: pve1
    templateID: 9000
    virtualMachineID: 107
  status:
    addresses:
    - {address: provisioned, type: Hostname}
    - {address: 192.0.2.26, type: InternalIP}
    bootstrapDataProvided: true
    conditions:
    - {lastTransitionTime: '2026-12-28T23:46:23Z', message: '', observedGeneration: 2, reason: Provisioned, status: 'True', type: Ready}
    - {lastTransitionTime: '2026-12-28T23:46:23Z', message: '', observedGeneration: 2, reason: Provisioned, status: 'True', type: VirtualMachineProvisioned}
    - {lastTransitionTime: '2026-12-28T23:46:22Z', message: '', observedGeneration: 2, reason: NotPaused, status: 'False', type: Paused}
    initialization: {provisioned: true}
    ipAddresses:
    - ipv4: [192.0.2.26]
      net: net0
    - ipv4: [192.0.2.26]
      net: default
    proxmoxNode: pve1
    size: {cores: 2, cpuLimit: '2', cpuRequest: '2', memoryMiB: 4096, memoryRequestMiB: 4096, sockets: 1}
    vmStatus: ready
- kind: IPAddress
  metadata: {name: provisioned-net0-00-inet}
  spec:
    address: 192.0.2.26
    claimRef: {name: provisioned-net0-00-inet}
    gateway: 192.0.2.1
    poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: c-v4-icip}
    prefix: 24
- kind: IPAddressClaim
  metadata:
    name: provisioned-net0-00-inet
    labels: {cluster.x-k8s.io/cluster-name: c, topology.kubernetes.io/proxmox-zone: default}
    annotations:
      ipam.capmox.cluster.x-k8s.io/default-gateway: 'true'
      ipam.capmox.cluster.x-k8s.io/pool-ref-counter: '0'
    finalizers: [ipam.cluster.x-k8s.io/ReleaseAddress]
    ownerReferences:
    - {apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2, blockOwnerDeletion: true, controller: true, kind: ProxmoxMachine, name: provisioned}
  spec:
    clusterName: c
    poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: c-v4-icip}
vm:
  vmid: 107
  host: pve1
  status: running
  config:
    name: provisioned
    memory: '4096'
    cores: 2
    agent: '1'
    boot: order=scsi0;ide0
    net0: virtio=BC:24:11:3E:BE:78,bridge=vmbr0
    smbios1: uuid=d242272a-6756-4fb1-93ef-21dfc40dd9e8
    description: Managed by capmox-py for ProxmoxMachine ${NAMESPACE}/provisioned (token ac5a57dd4a844077538fffaa)
    scsi0: ceph:vm-107-disk-0,size=40G
    ide0: local:iso/capmox-py-107-ac5a57dd4a844077538fffaa.iso,media=cdrom,size=68K
    tags: ip_net0_192.0.2.26
    onboot: 1
    sockets: 1
iso: {host: pve1, volume: 'local:iso/capmox-py-107-ac5a57dd4a844077538fffaa.iso'}
seed:
  network-config: |
    "network":
      "version": 2
      "renderer": "networkd"
      "ethernets":
        "eth0":
          "match":
            "macaddress": "BC:24:11:3E:BE:78"
          "dhcp4": false
          "dhcp6": false
          "addresses":
          - "192.0.2.26/24"
          "routes":
          - "to": "0.0.0.0/0"
            "via": "192.0.2.1"
            "metric": 100
          "nameservers":
            "addresses":
            - "192.0.2.53"
  meta-data: |
    "instance-id": "d242272a-6756-4fb1-93ef-21dfc40dd9e8"
    "local-hostname": "provisioned"
    "hostname": "provisioned"
    "kubernetes-version": "v1.34.3"
    "proxmox_node": "pve1"
    "zone": "default"
