# Workers on DHCP, each with a GPU and a data disk, cloned from whichever copy of the tagged template is nearest.
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxMachineTemplate
metadata: {name: gpu-workers}
spec:
  template:
    spec:
      templateSelector: {matchTags: [ubuntu, k8s-1.34]}
      numSockets: 1
      numCores: 16
      memoryMiB: 49152
      pciDevices: [{mapping: gpu, pcie: true}]
      disks:
        additionalVolumes: [{disk: scsi1, sizeGb: 200, storage: local-lvm}]
      network:
        networkDevices: [{name: net0, bridge: vmbr0, dhcp4: true}]
      schedulerHints:
        numa: {policy: single-numa-node}
        tolerations: [{key: gpu, operator: Exists}]
