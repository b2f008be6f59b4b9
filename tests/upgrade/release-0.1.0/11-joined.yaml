# Its node has joined, and its ISO is gone.
objects:
- kind: ProxmoxMachine
  metadata:
    name: joined
    labels: {cluster.x-k8s.io/cluster-name: c, topology.kubernetes.io/proxmox-zone: default}
    annotations:
      capmox-py.cluster.x-k8s.io/placement: '{"version":1,"datacenter":"${DATACENTER}","namespace":"${NAMESPACE}","name":"joined","token":"8f9dbcb4fc92defecd52ebb8","vmid":108,"placement":{"host":"pve1","size":{"memoryMiB":4096,"sockets":1,"cores":2,"memoryRequestMiB":4096,"cpuRequestMilli":2000},"source":{"vmid":9000,"host":"pve1","route":"local","storage":"ceph"},"isoStorage":"local","diskBytes":{"ceph":42949672960},"pciMappings":[]},"uuid":"48c9eebe-04fb-4ae3-9641-5d7ab43f1779","addresses":{"net0":["192.0.2.27"],"default":["192.0.2.27"]},"provisioned":true}'
    finalizers: [proxmoxmachine.infrastructure.cluster.x-k8s.io]
    ownerReferences:
    - {apiVersion: cluster.x-k8s.io/v1beta2, blockOwnerDeletion: true, controller: true, kind: Machine, name: joined}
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
    providerID: proxmox://48c9eebe-04fb-4ae3-9641-5d7ab43f1779
    sourceNode: pve1
    templateID: 9000
    virtualMachineID: 108
  status:
    addresses:
    - {address: joined, type: Hostname}
    - {address: 192.0.2.27, type: InternalIP}
    bootstrapDataProvided: true
    conditions:
    - {lastTransitionTime: '2026-12-28T23:46:25Z', message: '', observedGeneration: 2, reason: Provisioned, status: 'True', type: Ready}
    - {lastTransitionTime: '2026-12-28T23:46:25Z', message: '', observedGeneration: 2, reason: Provisioned, status: 'True', type: VirtualMachineProvisioned}
    - {lastTransitionTime: '2026-12-28T23:46:24Z', message: '', observedGeneration: 2, reason: NotPaused, status: 'False', type: Paused}
    initialization: {provisioned: true}
    ipAddresses:
    - ipv4: [192.0.2.27]
      net: net0
    - ipv4: [192.0.2.27]
      net: default
    proxmoxNode: pve1
    size: {cores: 2, cpuLimit: '2', cpuRequest: '2', memoryMiB: 4096, memoryRequestMiB: 4096, sockets: 1}
    vmStatus: ready
- kind: IPAddress
  metadata: {name: joined-net0-00-inet}
  spec:
    address: 192.0.2.27
    claimRef: {name: joined-net0-00-inet}
    gateway: 192.0.2.1
    poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: c-v4-icip}
    prefix: 24
- kind: IPAddressClaim
  metadata:
    name: joined-net0-00-inet
    labels: {cluster.x-k8s.io/cluster-name: c, topology.kubernetes.io/proxmox-zone: default}
    annotations:
      ipam.capmox.cluster.x-k8s.io/default-gateway: 'true'
      ipam.capmox.cluster.x-k8s.io/pool-ref-counter: '0'
    finalizers: [ipam.cluster.x-k8s.io/ReleaseAddress]
    ownerReferences:
    - {apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2, blockOwnerDeletion: true, controller: true, kind: ProxmoxMachine, name: joined}
  spec:
    clusterName: c
    poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: c-v4-icip}
vm:
  vmid: 108
  host: pve1
  status: running
  config:
    name: joined
    memory: '4096'
    cores: 2
    agent: '1'
    boot: order=scsi0;ide0
    net0: virtio=BC:24:11:46:F8:EC,bridge=vmbr0
    smbios1: uuid=48c9eebe-04fb-4ae3-9641-5d7ab43f1779
    description: Managed by capmox-py for ProxmoxMachine ${NAMESPACE}/joined (token 8f9dbcb4fc92defecd52ebb8)
    scsi0: ceph:vm-108-disk-0,size=40G
    onboot: 1
    ide0: none,media=cdrom
    sockets: 1
    tags: ip_net0_192.0.2.27
seed:
  network-config: |
    "network":
      "version": 2
      "renderer": "networkd"
      "ethernets":
        "eth0":
          "match":
            "macaddress": "BC:24:11:46:F8:EC"
          "dhcp4": false
          "dhcp6": false
          "addresses":
          - "192.0.2.27/24"
          "routes":
          - "to": "0.0.0.0/0"
            "via": "192.0.2.1"
            "metric": 100
          "nameservers":
            "addresses":
            - "192.0.2.53"
  meta-data: |
    "instance-id": "48c9eebe-04fb-4ae3-9641-5d7ab43f1779"
    "local-hostname": "joined"
    "hostname": "joined"
    "kubernetes-version": "v1.34.3"
    "proxmox_node": "pve1"
    "zone": "default"
