apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: shop
spec:
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: control}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ProxmoxCluster, name: shop}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxCluster
metadata:
  name: shop
spec:
  controlPlaneEndpoint: {host: 198.51.100.5, port: 6443}
  dnsServers: [198.51.100.1]
  ipv4Config: {addresses: [198.51.100.50-198.51.100.90], prefix: 24, gateway: 198.51.100.1}
  allowedNodes: [oak, elm, ash, yew]
  schedulerHints:
    memoryAdjustment: 90
    numa:
      policy: best-effort
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: batch
spec:
  clusterName: shop
  replicas: 3
  template:
    spec:
      clusterName: shop
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ProxmoxMachineTemplate, name: batch}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxMachineTemplate
metadata:
  name: batch
spec:
  template:
    spec:
      sourceNode: oak
      templateID: 800
      memoryMiB: 40960
      numCores: 8
      network:
        networkDevices: [{bridge: vmbr0}]
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: control
spec:
  replicas: 3
  kubeadmConfigSpec:
    preKubeadmCommands:
      - echo "${HOSTNAME}"
  machineTemplate:
    spec:
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ProxmoxMachineTemplate, name: control}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxMachineTemplate
metadata:
  name: control
spec:
  template:
    spec:
      templateSelector: {matchTags: [k8s]}
      memoryMiB: 8192
      network:
        networkDevices: [{bridge: vmbr0}]
