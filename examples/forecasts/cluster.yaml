# The cluster of docs/forecasts.md, with only the fields that placement reads.
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxCluster
metadata: {name: prod}
spec:
  controlPlaneEndpoint: {host: 198.51.100.5, port: 6443}
  dnsServers: [198.51.100.1]
  ipv4Config: {addresses: [198.51.100.50-198.51.100.150], prefix: 24, gateway: 198.51.100.1}
  allowedNodes: [pve1, pve2, pve3, pve4]
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata: {name: control}
spec:
  replicas: 3
  machineTemplate:
    spec:
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ProxmoxMachineTemplate, name: control}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxMachineTemplate
metadata: {name: control}
spec:
  template:
    spec:
      templateSelector: {matchTags: [k8s]}
      memoryMiB: 8192
      numCores: 2
      network: {networkDevices: [{bridge: vmbr0}]}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: large}
spec:
  clusterName: prod
  replicas: 2
  template:
    spec:
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ProxmoxMachineTemplate, name: large}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxMachineTemplate
metadata: {name: large}
spec:
  template:
    spec:
      templateSelector: {matchTags: [k8s]}
      memoryMiB: 65536
      numCores: 8
      network: {networkDevices: [{bridge: vmbr0}]}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: workers}
spec:
  clusterName: prod
  replicas: 6
  template:
    spec:
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ProxmoxMachineTemplate, name: workers}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxMachineTemplate
metadata: {name: workers}
spec:
  template:
    spec:
      templateSelector: {matchTags: [k8s]}
      memoryMiB: 16384
      numCores: 4
      network: {networkDevices: [{bridge: vmbr0}]}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxHost
metadata: {name: pve1, labels: {rack: a}}
spec: {}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxHost
metadata: {name: pve2, labels: {rack: a}}
spec: {}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxHost
metadata: {name: pve3, labels: {rack: b}}
spec: {}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxHost
metadata: {name: pve4, labels: {rack: b}}
spec: {}
