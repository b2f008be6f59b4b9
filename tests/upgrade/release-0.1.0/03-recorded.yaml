# The record is written, and the clone has not been sent.
objects:
- kind: ProxmoxMachine
  metadata:
    name: recorded
    labels: {cluster.x-k8s.io/cluster-name: c}
    annotations:
      capmox-py.cluster.x-k8s.io/placement: '{"version":1,"datacenter":"${DATACENTER}","namespace":"${NAMESPACE}","name":"recorded","token":"ea5fb20aed95a2a1e67ed4a2","vmid":100,"placement":{"host":"pve1","size":{"memoryMiB":4096,"sockets":1,"cores":2,"memoryRequestMiB":4096,"cpuRequestMilli":2000},"source":{"vmid":9000,"host":"pve1","route":"local","storage":"ceph"},"isoStorage":"local","diskBytes":{"ceph":42949672960},"pciMappings":[]},"iso":{"host":"pve1","volume":"local:iso/capmox-py-100-ea5fb20aed95a2a1e67ed4a2.iso"},"provisioned":false}'
    finalizers: [proxmoxmachine.infrastructure.cluster.x-k8s.io]
    ownerReferences:
    - {apiVersion: cluster.x-k8s.io/v1beta2, blockOwnerDeletion: true, controller: true, kind: Machine, name: recorded}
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
