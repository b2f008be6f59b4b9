# The VM runs, and its agent has not answered yet.
objects:
- kind: ProxmoxMachine
  metadata:
    name: booting
    labels: {cluster.x-k8s.io/cluster-name: c}
    annotations:
      capmox-py.cluster.x-k8s.io/placement: '{"version":1,"datacenter":"${DATACENTER}","namespace":"${NAMESPACE}","name":"booting","token":"0ee47dfbe3ffbf98838a2bc6","vmid":106,"placement":{"host":"pve1","size":{"memoryMiB":4096,"sockets":1,"cores":2,"memoryRequestMiB":4096,"cpuRequestMilli":2000},"source":{"vmid":9000,"host":"pve1","route":"local","storage":"ceph"},"isoStorage":"local","diskBytes":{"ceph":42949672960},"pciMappings":[]},"iso":{"host":"pve1","volume":"local:iso/capmox-py-106-0ee47dfbe3ffbf98838a2bc6.iso"},"uuid":"c29c1916-2267-4970-8d87-3ccd4e82d43a","addresses":{"net0":["192.0.2.25"],"default":["192.0.2.25"]},"provisioned":false}'
    finalizers: [proxmoxmachine.infrastructure.cluster.x-k8s.io]
    ownerReferences:
    - {apiVersion: cluster.x-k8s.io/v1beta2, blockOwnerDeletion: true, controller: true, kind: Machine, name: booting}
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
    providerID: proxmox://c29c1916-2267-4970-8d87-3ccd4e82d43a
    sourceNode: pve1
    templateID: 9000
    virtualMachineID: 106
  status:
    addresses:
    - {address: booting, type: Hostname}
    - {address: 192.0.2.25, type: InternalIP}
    bootstrapDataProvided: true
    conditions:
    - {lastTransitionTime: '2026-12-28T23:46:20Z', message: 'waiting for the guest agent; if the image has none, set checks.skipQemuGuestAgent', observedGeneration: 2, reason: WaitingForGuestAgent, status: 'False',
      type: Ready}
    - {lastTransitionTime: '2026-12-28T23:46:20Z', message: 'waiting for the guest agent; if the image has none, set checks.skipQemuGuestAgent', observedGeneration: 2, reason: WaitingForGuestAgent, status: 'False',
      type: VirtualMachineProvisioned}
    - {lastTransitionTime: '2026-12-28T23:46:20Z', message: '', observedGeneration: 2, reason: NotPaused, status: 'False', type: Paused}
    ipAddresses:
    - ipv4: [192.0.2.25]
      net: net0
    - ipv4: [192.0.2.25]
      net: default
    proxmoxNode: pve1
    size: {cores: 2, cpuLimit: '2', cpuRequest: '2', memoryMiB: 4096, memoryRequestMiB: 4096, sockets: 1}
    vmStatus: pending
- kind: IPAddress
  metadata: {name: booting-net0-00-inet}
  spec:
    address: 192.0.2.25
    claimRef: {name: booting-net0-00-inet}
    gateway: 192.0.2.1
    poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: c-v4-icip}
    prefix: 24
- kind: IPAddressClaim
  metadata:
    name: booting-net0-00-inet
    labels: {cluster.x-k8s.io/cluster-name: c, topology.kubernetes.io/proxmox-zone: default}
    annotations:
      ipam.capmox.cluster.x-k8s.io/default-gateway: 'true'
      ipam.capmox.cluster.x-k8s.io/pool-ref-counter: '0'
    finalizers: [ipam.cluster.x-k8s.io/ReleaseAddress]
    ownerReferences:
    - {apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2, blockOwnerDeletion: true, controller: true, kind: ProxmoxMachine, name: booting}
  spec:
    clusterName: c
    poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: c-v4-icip}
vm:
  vmid: 106
  host: pve1
  status: running
  config:
    name: booting
    memory: '4096'
    cores: 2
    agent: '1'
    boot: order=scsi0;ide0
    net0: virtio=BC:24:11:A6:C8:1C,bridge=vmbr0
    smbios1: uuid=c29c1916-2267-4970-8d87-3ccd4e82d43a
    description: Managed by capmox-py for ProxmoxMachine ${NAMESPACE}/booting (token 0ee47dfbe3ffbf98838a2bc6)
    scsi0: ceph:vm-106-disk-0,size=40G
    ide0: local:iso/capmox-py-106-0ee47dfbe3ffbf98838a2bc6.iso,media=cdrom,size=68K
    onboot: 1
    sockets: 1
    tags: ip_net0_192.0.2.25
iso: {host: pve1, volume: 'local:iso/capmox-py-106-0ee47dfbe3ffbf98838a2bc6.iso'}
seed:
  network-config: |
    "network":
      "version": 2
      "renderer": "networkd"
      "ethernets":
        "eth0":
          "match":
            "macaddress": "BC:24:11:A6:C8:1C"
          "dhcp4": false
          "dhcp6": false
          "addresses":
          - "192.0.2.25/24"
          "routes":
          - "to": "0.0.0.0/0"
            "via": "192.0.2.1"
            "metric": 100
          "nameservers":
            "addresses":
            - "192.0.2.53"
  meta-data: |
    "instance-id": "c29c1916-2267-4970-8d87-3ccd4e82d43a"
    "local-hostname": "booting"
    "hostname": "booting"
    "kubernetes-version": "v1.34.3"
    "proxmox_node": "pve1"
    "zone": "default"
