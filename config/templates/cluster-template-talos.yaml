# Talos on its nocloud image, with Talos's own virtual IP at the control plane's address. Talos installs Flannel.
# Only the workers have a MachineHealthCheck, because a TalosControlPlane does not replace an unhealthy Machine.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: "${CLUSTER_NAME}"
spec:
  clusterNetwork:
    pods:
      cidrBlocks: ["${POD_CIDR:=10.244.0.0/16}"]
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: ProxmoxCluster
    name: "${CLUSTER_NAME}"
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: TalosControlPlane
    name: "${CLUSTER_NAME}-control-plane"
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxCluster
metadata:
  name: "${CLUSTER_NAME}"
spec:
  controlPlaneEndpoint:
    host: "${CONTROL_PLANE_ENDPOINT_IP}"
    port: 6443
  ipv4Config:
    addresses: ${NODE_IP_RANGES}
    prefix: ${IP_PREFIX}
    gateway: "${GATEWAY}"
  dnsServers: ${DNS_SERVERS}
  allowedNodes: ${ALLOWED_NODES:=[]}
  schedulerHints:
    hostSelector: {}  # every host. Without it, only those that hold the template VM get machines
    memoryAdjustment: ${MEMORY_ADJUSTMENT:=100}
    numa:
      policy: "${NUMA_POLICY:=none}"
---
apiVersion: controlplane.cluster.x-k8s.io/v1alpha3
kind: TalosControlPlane
metadata:
  name: "${CLUSTER_NAME}-control-plane"
spec:
  replicas: ${CONTROL_PLANE_MACHINE_COUNT}
  version: "${KUBERNETES_VERSION}"
  infrastructureTemplate:
    apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
    kind: ProxmoxMachineTemplate
    name: "${CLUSTER_NAME}-control-plane"
  controlPlaneConfig:
    controlplane:
      generateType: controlplane
      talosVersion: "${TALOS_VERSION}"
      strategicPatches:
        - |
          machine:
            network:
              interfaces:
                - deviceSelector: {physical: true}
                  vip: {ip: "${CONTROL_PLANE_ENDPOINT_IP}"}
        # Cluster API finds a Machine's Node by its provider ID. Talos's cloud controller manager reads that ID from
        # each node's metadata, over the Talos API, and writes it to the Node.
        - |
          machine:
            features:
              kubernetesTalosAPIAccess:
                enabled: true
                allowedRoles: ["os:reader"]
                allowedKubernetesNamespaces: [kube-system]
          cluster:
            externalCloudProvider:
              enabled: true
              manifests:
                - "${TALOS_CCM_MANIFEST:=https://raw.githubusercontent.com/siderolabs/talos-cloud-controller-manager/v1.12.0/docs/deploy/cloud-controller-manager.yml}"
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxMachineTemplate
metadata:
  name: "${CLUSTER_NAME}-control-plane"
spec:
  template:
    spec:
      templateSelector:
        matchTags: ${TEMPLATE_TAGS:=[talos]}
      checks: {skipCloudInitStatus: true}
      metadataSettings: {providerIDInjection: true}
      numSockets: ${NUM_SOCKETS:=2}
      numCores: ${NUM_CORES:=4}
      memoryMiB: ${MEMORY_MIB:=16384}
      disks:
        bootVolume:
          disk: "${BOOT_VOLUME_DEVICE:=scsi0}"
          sizeGb: ${BOOT_VOLUME_SIZE:=100}
      network:
        networkDevices:
          - name: net0
            bridge: "${BRIDGE}"
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: "${CLUSTER_NAME}-workers"
spec:
  clusterName: "${CLUSTER_NAME}"
  replicas: ${WORKER_MACHINE_COUNT}
  remediation: {maxInFlight: 1}
  deletion: {order: Oldest}  # the order in which a rollout stays evenly spread
  selector: {}  # Cluster API fills this in
  template:
    spec:
      clusterName: "${CLUSTER_NAME}"
      version: "${KUBERNETES_VERSION}"
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: TalosConfigTemplate
          name: "${CLUSTER_NAME}-worker"
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: ProxmoxMachineTemplate
        name: "${CLUSTER_NAME}-worker"
---
apiVersion: bootstrap.cluster.x-k8s.io/v1alpha3
kind: TalosConfigTemplate
metadata:
  name: "${CLUSTER_NAME}-worker"
spec:
  template:
    spec:
      generateType: worker
      talosVersion: "${TALOS_VERSION}"
      strategicPatches:
        - |
          machine:
            kubelet:
              extraArgs: {cloud-provider: external}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxMachineTemplate
metadata:
  name: "${CLUSTER_NAME}-worker"
spec:
  template:
    spec:
      templateSelector:
        matchTags: ${TEMPLATE_TAGS:=[talos]}
      checks: {skipCloudInitStatus: true}
      metadataSettings: {providerIDInjection: true}
      numSockets: ${NUM_SOCKETS:=2}
      numCores: ${NUM_CORES:=4}
      memoryMiB: ${MEMORY_MIB:=16384}
      disks:
        bootVolume:
          disk: "${BOOT_VOLUME_DEVICE:=scsi0}"
          sizeGb: ${BOOT_VOLUME_SIZE:=100}
      network:
        networkDevices:
          - name: net0
            bridge: "${BRIDGE}"
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: "${CLUSTER_NAME}-workers"
spec:
  clusterName: "${CLUSTER_NAME}"
  selector:
    matchLabels:
      cluster.x-k8s.io/deployment-name: "${CLUSTER_NAME}-workers"
  checks:
    nodeStartupTimeoutSeconds: 1800
    unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 300}]
