# The VM is configured, and not started yet.
objects:
- kind: ProxmoxMachine
  metadata:
    name: configured
    labels: {cluster.x-k8s.io/cluster-name: c}
    annotations:
      capmox-py.cluster.x-k8s.io/placement: '{"version":1,"datacenter":"${DATACENTER}","namespace":"${NAMESPACE}","name":"configured","token":"488cbd7401a8f02170d828ef","vmid":105,"placement":{"host":"pve1","size":{"memoryMiB":4096,"sockets":1,"cores":2,"memoryRequestMiB":4096,"cpuRequestMilli":2000},"source":{"vmid":9000,"host":"pve1","route":"local","storage":"ceph"},"isoStorage":"local","diskBytes":{"ceph":42949672960},"pciMappings":[]},"iso":{"host":"pve1","volume":"local:iso/capmox-py-105-488cbd7401a8f02170d828ef.iso"},"uuid":"9f965c79-dcea-4db7-b21f-284b35cddaf3","addresses":{"net0":["192.0.2.24"],"default":["192.0.2.24"]},"provisioned":false}'
    finalizers: [proxmoxmachine.infrastructure.cluster.x-k8s.io]
    ownerReferences:
    - {apiVersion: cluster.x-k8s.io/v1beta2, blockOwnerDeletion: true, controller: true, kind: Machine, name: configured}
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
    providerID: proxmox://9f965c79-dcea-4db7-b21f-284b35cddaf3
    sourceNode: pve1
    templateID: 9000
    virtualMachineID: 105
  status:
    conditions:
    - {lastTransitionTime: '2026-12-28T23:46:18Z', message: 'waiting for the clone (VM 105, task on pve1)', observedGeneration: 1, reason: Cloning, status: 'False', type: Ready}
    - {lastTransitionTime: '2026-12-28T23:46:18Z', message: 'waiting for the clone (VM 105, task on pve1)', observedGeneration: 1, reason: Cloning, status: 'False', type: VirtualMachineProvisioned}
    - {lastTransitionTime: '2026-12-28T23:46:18Z', message: '', observedGeneration: 1, reason: NotPaused, status: 'False', type: Paused}
    proxmoxNode: pve1
    size: {cores: 2, cpuLimit: '2', cpuRequest: '2', memoryMiB: 4096, memoryRequestMiB: 4096, sockets: 1}
    taskRef: 'UPID:pve1:00000FA7:0005EE47:6B32F4CA:qmclone:9000:capmox@pve!lab:'
    vmStatus: pending
- kind: IPAddress
  metadata: {name: configured-net0-00-inet}
  spec:
    address: 192.0.2.24
    claimRef: {name: configured-net0-00-inet}
    gateway: 192.0.2.1
    poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: c-v4-icip}
    prefix: 24
- kind: IPAddressClaim
  metadata:
    name: configured-net0-00-inet
    labels: {cluster.x-k8s.io/cluster-name: c, topology.kubernetes.io/proxmox-zone: default}
    annotations:
      ipam.capmox.cluster.x-k8s.io/default-gateway: 'true'
      ipam.capmox.cluster.x-k8s.io/pool-ref-counter: '0'
    finalizers: [ipam.cluster.x-k8s.io/ReleaseAddress]
    ownerReferences:
    - {apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2, blockOwnerDeletion: true, controller: true, kind: ProxmoxMachine, name: configured}
  spec:
    clusterName: c
    poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: c-v4-icip}
vm:
  vmid: 105
  host: pve1
  status: stopped
  config:
    name: configured
    memory: '4096'
    cores: 2
    agent: '1'
    boot: order=scsi0;ide0
    net0: virtio=BC:24:11:2B:EA:D3,bridge=vmbr0
    smbios1: uuid=9f965c79-dcea-4db7-b21f-284b35cddaf3
    description: Managed by capmox-py for ProxmoxMachine ${NAMESPACE}/configured (token 488cbd7401a8f02170d828ef)
    scsi0: ceph:vm-105-disk-0,size=40G
    onboot: 1
    ide0: local:iso/capmox-py-105-488cbd7401a8f02170d828ef.iso,media=cdrom,size=68K
    tags: ip_net0_192.0.2.24
    sockets: 1
iso: {host: pve1, volume: 'local:iso/capmox-py-105-488cbd7401a8f02170d828ef.iso'}
seed:
  network-config: |
    "network":
      "version": 2
      "renderer": "networkd"
      "ethernets":
        "eth0":
          "match":
            "macaddress": "BC:24:11:2B:EA:D3"
          "dhcp4": false
          "dhcp6": false
          "addresses":
          - "192.0.2.24/24"
          "routes":
          - "to": "0.0.0.0/0"
            "via": "192.0.2.1"
            "metric": 100
          "nameservers":
            "addresses":
            - "192.0.2.53"
  meta-data: |
    "instance-id": "9f965c79-dcea-4db7-b21f-284b35cddaf3"
    "local-hostname": "configured"
    "hostname": "configured"
    "kubernetes-version": "v1.34.3"
    "proxmox_node": "pve1"
    "zone": "default"
