# kubeadm on a cloud-init image, with kube-vip answering at the control plane's address. No CNI is installed.
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: proxmox-py
spec:
  infrastructure:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
      kind: ProxmoxClusterTemplate
      name: proxmox-py
  controlPlane:
    templateRef:
      apiVersion: controlplane.cluster.x-k8s.io/v1beta2
      kind: KubeadmControlPlaneTemplate
      name: proxmox-py
    machineInfrastructure:
      templateRef:
        apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
        kind: ProxmoxMachineTemplate
        name: proxmox-py
    healthCheck:
      checks:
        nodeStartupTimeoutSeconds: 1800
        # Only a silent node counts. Ready is False on every node until a CNI is installed.
        unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 300}]
  workers:
    machineDeployments:
      - class: worker
        deletion: {order: Oldest}  # the order in which a rollout stays evenly spread
        bootstrap:
          templateRef:
            apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
            kind: KubeadmConfigTemplate
            name: proxmox-py
        infrastructure:
          templateRef:
            apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
            kind: ProxmoxMachineTemplate
            name: proxmox-py
        healthCheck:
          checks:
            nodeStartupTimeoutSeconds: 1800
            unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 300}]
          remediation: {maxInFlight: 1}
  variables:
    - name: controlPlaneAddress
      required: true
      schema:
        openAPIV3Schema:
          description: A free IPv4 address outside ipv4Config, for the API server.
          type: string
          format: ipv4
    - name: vipInterface
      required: false
      schema:
        openAPIV3Schema:
          description: The guest's NIC for that address. Empty is the NIC of the default route.
          type: string
          pattern: ^[A-Za-z0-9_.-]*$
          default: ""
    - name: ipv4Config
      required: true
      schema:
        openAPIV3Schema:
          description: The machines' addresses.
          type: object
          required: [addresses, prefix, gateway]
          properties:
            addresses: {type: array, items: {type: string}, minItems: 1}
            prefix: {type: integer, minimum: 1, maximum: 32}
            gateway: {type: string}
    - name: dnsServers
      required: true
      schema:
        openAPIV3Schema:
          type: array
          items: {type: string}
          minItems: 1
    - name: allowedNodes
      required: false
      schema:
        openAPIV3Schema:
          description: The hosts to choose from. Empty is those that hold the template.
          type: array
          items: {type: string}
          default: []
    - name: memoryAdjustment
      required: false
      schema:
        openAPIV3Schema:
          description: The percentage of a host's memory that guests may be given; 0 turns the check off.
          type: integer
          minimum: 0
          default: 100
    - name: numaPolicy
      required: false
      schema:
        openAPIV3Schema:
          type: string
          enum: [none, best-effort, restricted, single-numa-node]
          default: none
    - name: sshAuthorizedKeys
      required: true
      schema:
        openAPIV3Schema:
          type: array
          items: {type: string}
          minItems: 1
    - name: machine
      required: true
      schema:
        openAPIV3Schema:
          description: The VM. Override it for the control plane or a MachineDeployment to give those another size.
          type: object
          required: [sourceNode, templateID, numSockets, numCores, memoryMiB, bridge, bootVolume]
          properties:
            sourceNode: {type: string}
            templateID: {type: integer}
            numSockets: {type: integer, minimum: 1}
            numCores: {type: integer, minimum: 1}
            memoryMiB: {type: integer, minimum: 8}
            bridge: {type: string}
            bootVolume:
              type: object
              required: [disk, sizeGb]
              properties:
                disk: {type: string}
                sizeGb: {type: integer, minimum: 5}
  patches:
    - name: cluster
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
            kind: ProxmoxClusterTemplate
            matchResources: {infrastructureCluster: true}
          jsonPatches:
            - op: add
              path: /spec/template/spec/controlPlaneEndpoint/host
              valueFrom: {variable: controlPlaneAddress}
            - {op: add, path: /spec/template/spec/ipv4Config, valueFrom: {variable: ipv4Config}}
            - {op: add, path: /spec/template/spec/dnsServers, valueFrom: {variable: dnsServers}}
            - {op: add, path: /spec/template/spec/allowedNodes, valueFrom: {variable: allowedNodes}}
            - op: add
              path: /spec/template/spec/schedulerHints/memoryAdjustment
              valueFrom: {variable: memoryAdjustment}
            - {op: add, path: /spec/template/spec/schedulerHints/numa/policy, valueFrom: {variable: numaPolicy}}
    - name: machines
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
            kind: ProxmoxMachineTemplate
            matchResources: {controlPlane: true, machineDeploymentClass: {names: [worker]}}
          jsonPatches:
            - {op: add, path: /spec/template/spec/sourceNode, valueFrom: {variable: machine.sourceNode}}
            - {op: add, path: /spec/template/spec/templateID, valueFrom: {variable: machine.templateID}}
            - {op: add, path: /spec/template/spec/numSockets, valueFrom: {variable: machine.numSockets}}
            - {op: add, path: /spec/template/spec/numCores, valueFrom: {variable: machine.numCores}}
            - {op: add, path: /spec/template/spec/memoryMiB, valueFrom: {variable: machine.memoryMiB}}
            - {op: add, path: /spec/template/spec/disks, value: {}}
            - {op: add, path: /spec/template/spec/disks/bootVolume, valueFrom: {variable: machine.bootVolume}}
            - op: add
              path: /spec/template/spec/network/networkDevices/0/bridge
              valueFrom: {variable: machine.bridge}
    - name: workers
      definitions:
        - selector:
            apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
            kind: KubeadmConfigTemplate
            matchResources: {machineDeploymentClass: {names: [worker]}}
          jsonPatches:
            - {op: add, path: /spec/template/spec/users/0/sshAuthorizedKeys, valueFrom: {variable: sshAuthorizedKeys}}
    - name: control-plane
      definitions:
        - selector:
            apiVersion: controlplane.cluster.x-k8s.io/v1beta2
            kind: KubeadmControlPlaneTemplate
            matchResources: {controlPlane: true}
          jsonPatches:
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/users/0/sshAuthorizedKeys
              valueFrom: {variable: sshAuthorizedKeys}
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/files
              valueFrom:
                template: |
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
                                value: "{{ .controlPlaneAddress }}"
                              - name: vip_interface
                                value: "{{ .vipInterface }}"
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
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxClusterTemplate
metadata:
  name: proxmox-py
spec:
  template:
    spec:
      # Placeholders, which the patches always replace.
      controlPlaneEndpoint: {host: 192.0.2.10, port: 6443}
      dnsServers: [192.0.2.1]
      schedulerHints: {numa: {policy: none}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxMachineTemplate
metadata:
  name: proxmox-py
spec:
  template:
    spec:
      network:
        networkDevices: [{name: net0, bridge: vmbr0}]
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata:
  name: proxmox-py
spec:
  template:
    spec:
      kubeadmConfigSpec:
        users: [{name: root}]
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
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: proxmox-py
spec:
  template:
    spec:
      users: [{name: root}]
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs: [{name: provider-id, value: "proxmox://{{ ds.meta_data.instance_id }}"}]
