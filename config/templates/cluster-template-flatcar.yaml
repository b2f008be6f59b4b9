# kubeadm on Flatcar, with kube-vip answering at the control plane's address. No CNI is installed.
# Cluster API must have been installed with EXP_KUBEADM_BOOTSTRAP_FORMAT_IGNITION=true.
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
    kind: KubeadmControlPlane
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
    memoryAdjustment: ${MEMORY_ADJUSTMENT:=100}
    numa:
      policy: "${NUMA_POLICY:=none}"
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: "${CLUSTER_NAME}-control-plane"
spec:
  replicas: ${CONTROL_PLANE_MACHINE_COUNT}
  version: "${KUBERNETES_VERSION}"
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: ProxmoxMachineTemplate
        name: "${CLUSTER_NAME}-control-plane"
  kubeadmConfigSpec:
    format: ignition
    ignition:
      containerLinuxConfig:
        additionalConfig: |
          systemd:
            units:
              - name: kubeadm.service
                enabled: true
                dropins:
                  - name: 10-proxmox.conf
                    contents: |
                      [Unit]
                      Wants=containerd.service network-online.target
                      After=containerd.service network-online.target
                      [Service]
                      EnvironmentFile=/etc/proxmox-env
    users:
      - name: core
        sshAuthorizedKeys: [${VM_SSH_KEYS}]
    files:
      - path: /etc/kubernetes/manifests/kube-vip.yaml
        owner: root:root
        permissions: "0644"
        content: |
          apiVersion: v1
          kind: Pod
          metadata: {name: kube-vip, namespace: kube-system}
          spec:
            hostNetwork: true
            hostAliases: [{ip: 127.0.0.1, hostnames: [kubernetes]}]
            containers:
              - name: kube-vip
                image: ghcr.io/kube-vip/kube-vip:v0.8.9
                args: [manager]
                env:
                  - name: address
                    value: "${CONTROL_PLANE_ENDPOINT_IP}"
                  - name: vip_interface
                    value: ${VIP_NETWORK_INTERFACE:=""}
                  - {name: vip_cidr, value: "32"}
                  - {name: port, value: "6443"}
                  - {name: cp_enable, value: "true"}
                  - {name: vip_arp, value: "true"}
                  - {name: vip_leaderelection, value: "true"}
                  # Longer than kube-vip's defaults, so that a slow etcd does not move the address.
                  - {name: vip_leaseduration, value: "15"}
                  - {name: vip_renewdeadline, value: "10"}
                  - {name: vip_retryperiod, value: "2"}
                securityContext: {capabilities: {add: [NET_ADMIN, NET_RAW]}}
                volumeMounts: [{name: kubeconfig, mountPath: /etc/kubernetes/admin.conf, readOnly: true}]
            volumes:
              - {name: kubeconfig, hostPath: {path: /etc/kubernetes/admin.conf, type: File}}
    preKubeadmCommands:
      - sed -i "s|PROVIDER_ID_GOES_HERE|$COREOS_CUSTOM_PROVIDER_ID|" /etc/kubeadm.yml
      # In `kubeadm init`, admin.conf has no rights until the address answers, so kube-vip borrows another.
      - >-
        if grep -q '^kind: InitConfiguration' /etc/kubeadm.yml; then
        sed -i '/hostPath/s/admin.conf/super-admin.conf/' /etc/kubernetes/manifests/kube-vip.yaml; fi
    postKubeadmCommands:
      - sed -i 's/super-admin.conf/admin.conf/' /etc/kubernetes/manifests/kube-vip.yaml
    initConfiguration:
      nodeRegistration:
        kubeletExtraArgs: [{name: provider-id, value: PROVIDER_ID_GOES_HERE}]
    joinConfiguration:
      nodeRegistration:
        kubeletExtraArgs: [{name: provider-id, value: PROVIDER_ID_GOES_HERE}]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxMachineTemplate
metadata:
  name: "${CLUSTER_NAME}-control-plane"
spec:
  template:
    spec:
      sourceNode: "${PROXMOX_SOURCENODE}"
      templateID: ${TEMPLATE_VMID}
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
      checks: {skipCloudInitStatus: true}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: "${CLUSTER_NAME}-control-plane"
spec:
  clusterName: "${CLUSTER_NAME}"
  selector:
    matchLabels:
      cluster.x-k8s.io/control-plane: ""
  checks:
    nodeStartupTimeoutSeconds: 1800
    # Only a silent node counts. Ready is False on every node until a CNI is installed.
    unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 300}]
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
          kind: KubeadmConfigTemplate
          name: "${CLUSTER_NAME}-worker"
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: ProxmoxMachineTemplate
        name: "${CLUSTER_NAME}-worker"
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: "${CLUSTER_NAME}-worker"
spec:
  template:
    spec:
      format: ignition
      ignition:
        containerLinuxConfig:
          additionalConfig: |
            systemd:
              units:
                - name: kubeadm.service
                  enabled: true
                  dropins:
                    - name: 10-proxmox.conf
                      contents: |
                        [Unit]
                        Wants=containerd.service network-online.target
                        After=containerd.service network-online.target
                        [Service]
                        EnvironmentFile=/etc/proxmox-env
      users:
        - name: core
          sshAuthorizedKeys: [${VM_SSH_KEYS}]
      preKubeadmCommands:
        - sed -i "s|PROVIDER_ID_GOES_HERE|$COREOS_CUSTOM_PROVIDER_ID|" /etc/kubeadm.yml
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs: [{name: provider-id, value: PROVIDER_ID_GOES_HERE}]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxMachineTemplate
metadata:
  name: "${CLUSTER_NAME}-worker"
spec:
  template:
    spec:
      sourceNode: "${PROXMOX_SOURCENODE}"
      templateID: ${TEMPLATE_VMID}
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
      checks: {skipCloudInitStatus: true}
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
