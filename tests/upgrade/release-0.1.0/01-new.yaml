# The controller has not seen this machine yet.
objects:
- kind: ProxmoxMachine
  metadata:
    name: new
    labels: {cluster.x-k8s.io/cluster-name: c}
    ownerReferences:
    - {apiVersion: cluster.x-k8s.io/v1beta2, blockOwnerDeletion: true, controller: true, kind: Machine, name: new}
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
