# A cluster of the ClusterClass proxmox-py. Cluster API must have been installed with CLUSTER_TOPOLOGY=true.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: "${CLUSTER_NAME}"
spec:
  clusterNetwork:
    pods:
      cidrBlocks: ["${POD_CIDR:=10.244.0.0/16}"]
  topology:
    classRef: {name: proxmox-py}
    version: "${KUBERNETES_VERSION}"
    controlPlane:
      replicas: ${CONTROL_PLANE_MACHINE_COUNT}
    workers:
      machineDeployments:
        - name: workers
          class: worker
          replicas: ${WORKER_MACHINE_COUNT}
    variables:
      - name: controlPlaneAddress
        value: "${CONTROL_PLANE_ENDPOINT_IP}"
      - name: vipInterface
        value: ${VIP_NETWORK_INTERFACE:=""}
      - name: ipv4Config
        value:
          addresses: ${NODE_IP_RANGES}
          prefix: ${IP_PREFIX}
          gateway: "${GATEWAY}"
      - name: dnsServers
        value: ${DNS_SERVERS}
      - name: allowedNodes
        value: ${ALLOWED_NODES:=[]}
      - name: memoryAdjustment
        value: ${MEMORY_ADJUSTMENT:=100}
      - name: numaPolicy
        value: "${NUMA_POLICY:=none}"
      - name: sshAuthorizedKeys
        value: [${VM_SSH_KEYS}]
      - name: machine
        value:
          sourceNode: "${PROXMOX_SOURCENODE}"
          templateID: ${TEMPLATE_VMID}
          numSockets: ${NUM_SOCKETS:=2}
          numCores: ${NUM_CORES:=4}
          memoryMiB: ${MEMORY_MIB:=16384}
          bridge: "${BRIDGE}"
          bootVolume:
            disk: "${BOOT_VOLUME_DEVICE:=scsi0}"
            sizeGb: ${BOOT_VOLUME_SIZE:=100}
