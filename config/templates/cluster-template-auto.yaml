# The default flavor with two choices left to the controller: it takes the control plane's address from NODE_IP_RANGES,
# and finds the template VM by TEMPLATE_TAGS and the Kubernetes version. No CNI is installed.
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
  controlPlaneEndpointFrom: {}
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
    users:
      - name: root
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
                    value: "{{ ds.meta_data.control_plane_host }}"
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
      # In `kubeadm init`, admin.conf has no rights until the address answers, so kube-vip borrows another.
      - >-
        if test -f /run/kubeadm/kubeadm.yaml; then
        sed -i '/hostPath/s/admin.conf/super-admin.conf/' /etc/kubernetes/manifests/kube-vip.yaml; fi
    postKubeadmCommands:
      # cloud-init reports only the last command's status, so this one fails if kubeadm has.
      - >-
        test -f /run/cluster-api/bootstrap-success.complete &&
        sed -i 's/super-admin.conf/admin.conf/' /etc/kubernetes/manifests/kube-vip.yaml
    initConfiguration:
      nodeRegistration:
        kubeletExtraArgs: [{name: provider-id, value: "proxmox://{{ ds.meta_data.instance_id }}"}]
    joinConfiguration:
      nodeRegistration:
        kubeletExtraArgs: [{name: provider-id, value: "proxmox://{{ ds.meta_data.instance_id }}"}]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxMachineTemplate
metadata:
  name: "${CLUSTER_NAME}-control-plane"
spec:
  template:
    spec:
      templateSelector:
        matchTags: ${TEMPLATE_TAGS:=[k8s]}
        useMachineVersion: true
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
      users:
        - name: root
          sshAuthorizedKeys: [${VM_SSH_KEYS}]
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs: [{name: provider-id, value: "proxmox://{{ ds.meta_data.instance_id }}"}]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxMachineTemplate
metadata:
  name: "${CLUSTER_NAME}-worker"
spec:
  template:
    spec:
      templateSelector:
        matchTags: ${TEMPLATE_TAGS:=[k8s]}
        useMachineVersion: true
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
