# A cluster for the lab's sample datacenter. Four of its five workers fit; the fifth waits for room.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: sample}
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ProxmoxCluster, name: sample}
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: control-plane}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxCluster
metadata: {name: sample}
spec:
  controlPlaneEndpoint: {host: 192.0.2.10, port: 6443}
  ipv4Config: {addresses: [192.0.2.20-192.0.2.99], prefix: 24, gateway: 192.0.2.1}
  dnsServers: [192.0.2.1]
  allowedNodes: [pve1, pve2, pve3, pve4]
  schedulerHints:
    memoryAdjustment: 95
    numa: {policy: best-effort}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata: {name: control-plane}
spec:
  replicas: 3
  version: v1.34.3
  machineTemplate:
    spec:
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ProxmoxMachineTemplate, name: small}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: workers}
spec:
  clusterName: sample
  replicas: 5
  selector: {matchLabels: {}}
  template:
    spec:
      clusterName: sample
      version: v1.34.3
      bootstrap:
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: workers}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ProxmoxMachineTemplate, name: large}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxMachineTemplate
metadata: {name: small}
spec:
  template:
    spec:
      templateSelector: {matchTags: [k8s, ubuntu]}
      numCores: 4
      memoryMiB: 8192
      network: {networkDevices: [{name: net0, bridge: vmbr0}]}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxMachineTemplate
metadata: {name: large}
spec:
  template:
    spec:
      templateSelector: {matchTags: [k8s, ubuntu]}
      numCores: 8
      memoryMiB: 43008
      disks: {bootVolume: {disk: scsi0, sizeGb: 100}}
      network: {networkDevices: [{name: net0, bridge: vmbr0}]}
