# It waits for room on pve2.
objects:
- kind: ProxmoxMachine
  metadata:
    name: waiting
    labels: {cluster.x-k8s.io/cluster-name: c}
    ownerReferences:
    - {apiVersion: cluster.x-k8s.io/v1beta2, blockOwnerDeletion: true, controller: true, kind: Machine, name: waiting}
  spec:
    allowedNodes: [pve2]
    disks:
      bootVolume: {disk: scsi0, sizeGb: 40}
    full: true
    memoryMiB: 32768
    network:
      networkDevices:
      - {bridge: vmbr0, model: virtio, name: net0}
    numCores: 2
    numSockets: 1
    sourceNode: pve1
    templateID: 9000
  status:
    conditions:
    - {lastTransitionTime: '2026-12-28T23:46:09Z', message: '0/2 hosts fit: 1 memory, 1 allowed. pve2: needs 32768 MiB; 2048 MiB of 65536 left at 100%. pve1: is not in the machine''s allowedNodes', observedGeneration: 1,
      reason: WaitingForHost, status: 'False', type: Ready}
    - {lastTransitionTime: '2026-12-28T23:46:09Z', message: '0/2 hosts fit: 1 memory, 1 allowed. pve2: needs 32768 MiB; 2048 MiB of 65536 left at 100%. pve1: is not in the machine''s allowedNodes', observedGeneration: 1,
      reason: WaitingForHost, status: 'False', type: VirtualMachineProvisioned}
    - {lastTransitionTime: '2026-12-28T23:46:09Z', message: '', observedGeneration: 1, reason: NotPaused, status: 'False', type: Paused}
