# The ISO is uploaded, and not attached yet.
objects:
- kind: ProxmoxMachine
  metadata:
    name: uploaded
    labels: {cluster.x-k8s.io/cluster-name: c}
    annotations:
      capmox-py.cluster.x-k8s.io/placement: '{"version":1,"datacenter":"${DATACENTER}","namespace":"${NAMESPACE}","name":"uploaded","token":"5986eebe75f1301e21d4bbbb","vmid":104,"placement":{"host":"pve1","size":{"memoryMiB":4096,"sockets":1,"cores":2,"memoryRequestMiB":4096,"cpuRequestMilli":2000},"source":{"vmid":9000,"host":"pve1","route":"local","storage":"ceph"},"isoStorage":"local","diskBytes":{"ceph":42949672960},"pciMappings":[]},"iso":{"host":"pve1","volume":"local:iso/capmox-py-104-5986eebe75f1301e21d4bbbb.iso"},"uuid":"b29d427f-0b86-4dfc-a36e-609e4a549e40","addresses":{"net0":["192.0.2.23"],"default":["192.0.2.23"]},"provisioned":false}'
    finalizers: [proxmoxmachine.infrastructure.cluster.x-k8s.io]
    ownerReferences:
    - {apiVersion: cluster.x-k8s.io/v1beta2, blockOwnerDeletion: true, controller: true, kind: Machine, name: uploaded}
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
    providerID: proxmox://b29d427f-0b86-4dfc-a36e-609e4a549e40
    sourceNode: pve1
    templateID: 9000
    virtualMachineID: 104
  status:
    conditions:
    - {lastTransitionTime: '2026-12-28T23:46:17Z', message: 'waiting for the clone (VM 104, task on pve1)', observedGeneration: 1, reason: Cloning, status: 'False', type: Ready}
    - {lastTransitionTime: '2026-12-28T23:46:17Z', message: 'waiting for the clone (VM 104, task on pve1)', observedGeneration: 1, reason: Cloning, status: 'False', type: VirtualMachineProvisioned}
    - {lastTransitionTime: '2026-12-28T23:46:17Z', message: '', observedGeneration: 1, reason: NotPaused, status: 'False', type: Paused}
    proxmoxNode: pve1
    size: {cores: 2, cpuLimit: '2', cpuRequest: '2', memoryMiB: 4096, memoryRequestMiB: 4096, sockets: 1}
    taskRef: 'UPID:pve1:00000FA4:0005ED24:6B32F4C9:qmclone:9000:capmox@pve!lab:'
    vmStatus: pending
- kind: IPAddress
  metadata: {name: uploaded-net0-00-inet}
  spec:
    address: 192.0.2.23
    claimRef: {name: uploaded-net0-00-inet}
    gateway: 192.0.2.1
    poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: c-v4-icip}
    prefix: 24
- kind: IPAddressClaim
  metadata:
    name: uploaded-net0-00-inet
    labels: {cluster.x-k8s.io/cluster-name: c, topology.kubernetes.io/proxmox-zone: default}
    annotations:
      ipam.capmox.cluster.x-k8s.io/default-gateway: 'true'
      ipam.capmox.cluster.x-k8s.io/pool-ref-counter: '0'
    finalizers: [ipam.cluster.x-k8s.io/ReleaseAddress]
    ownerReferences:
    - {apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2, blockOwnerDeletion: true, controller: true, kind: ProxmoxMachine, name: uploaded}
  spec:
    clusterName: c
    poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: c-v4-icip}
vm:
  vmid: 104
  host: pve1
  status: stopped
  config:
    name: uploaded
    memory: '2048'
    cores: 2
    agent: '1'
    boot: order=scsi0
    net0: virtio=BC:24:11:D1:C7:4E,bridge=vmbr0
    smbios1: uuid=b29d427f-0b86-4dfc-a36e-609e4a549e40
    description: Managed by capmox-py for ProxmoxMachine ${NAMESPACE}/uploaded (token 5986eebe75f1301e21d4bbbb)
    scsi0: ceph:vm-104-disk-0,size=40G
iso: {host: pve1, volume: 'local:iso/capmox-py-104-5986eebe75f1301e21d4bbbb.iso'}
seed:
  network-config: |
    "network":
      "version": 2
      "renderer": "networkd"
      "ethernets":
        "eth0":
          "match":
            "macaddress": "BC:24:11:D1:C7:4E"
          "dhcp4": false
          "dhcp6": false
          "addresses":
          - "192.0.2.23/24"
          "routes":
          - "to": "0.0.0.0/0"
            "via": "192.0.2.1"
            "metric": 100
          "nameservers":
            "addresses":
            - "192.0.2.53"
  meta-data: |
    "instance-id": "b29d427f-0b86-4dfc-a36e-609e4a549e40"
    "local-hostname": "uploaded"
    "hostname": "uploaded"
    "kubernetes-version": "v1.34.3"
    "proxmox_node": "pve1"
    "zone": "default"
