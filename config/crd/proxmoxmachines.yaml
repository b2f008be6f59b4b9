# hack/generate writes this file.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    cert-manager.io/inject-ca-from: capmox-py-system/capmox-py-serving-cert
  labels:
    cluster.x-k8s.io/v1beta1: v1alpha2
    cluster.x-k8s.io/v1beta2: v1alpha2
  name: proxmoxmachines.infrastructure.cluster.x-k8s.io
spec:
  conversion:
    strategy: Webhook
    webhook:
      clientConfig:
        service:
          name: capmox-py-webhook-service
          namespace: capmox-py-system
          path: /convert
      conversionReviewVersions:
      - v1
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    - proxmox
    kind: ProxmoxMachine
    listKind: ProxmoxMachineList
    plural: proxmoxmachines
    shortNames:
    - moxm
    singular: proxmoxmachine
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.cluster\.x-k8s\.io/cluster-name
      name: Cluster
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.proxmoxNode
      name: Node
      type: string
    - jsonPath: .spec.virtualMachineID
      name: VMID
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Step
      type: string
    - jsonPath: .status.addresses[?(@.type=="InternalIP")].address
      name: Address
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.providerID
      name: Provider_ID
      priority: 1
      type: string
    - jsonPath: .metadata.ownerReferences[?(@.kind=="Machine")].name
      name: Machine
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'The Proxmox side of a Machine: one VM, cloned from a template.'
        properties:
          apiVersion:
            description: The group and version that this object is written in.
            type: string
          kind:
            description: The kind of this object.
            type: string
          metadata:
            type: object
          spec:
            description: The VM to make.
            properties:
              allowedNodes:
                description: The hosts to choose from, in place of the cluster's list.
                items:
                  type: string
                type: array
              checks:
                description: The checks of the started guest to leave out.
                properties:
                  skipCloudInitStatus:
                    description: Do not wait for cloud-init. Talos and Flatcar need this.
                    type: boolean
                  skipQemuGuestAgent:
                    description: Do not wait for the guest agent, nor for cloud-init.
                    type: boolean
                type: object
              description:
                description: Text for the VM's notes.
                type: string
              disks:
                description: The boot disk's size.
                properties:
                  bootVolume:
                    description: Grows the boot disk.
                    properties:
                      disk:
                        description: Its key in the VM's config, such as `scsi0`.
                        type: string
                      sizeGb:
                        description: Its size in GiB.
                        format: int32
                        minimum: 5
                        type: integer
                    required:
                    - disk
                    - sizeGb
                    type: object
                    x-kubernetes-validations:
                    - message: cannot be changed
                      rule: self == oldSelf
                type: object
              format:
                description: The disk format of a full clone.
                enum:
                - raw
                - qcow2
                - vmdk
                type: string
              full:
                default: true
                description: Copy the disks. False makes a linked clone.
                type: boolean
              memoryMiB:
                description: Memory in MiB; 0 is unset.
                format: int32
                multipleOf: 8
                type: integer
              metadataSettings:
                description: Additions to the guest's metadata.
                properties:
                  providerIDInjection:
                    description: Add the key `provider-id`.
                    type: boolean
                type: object
              network:
                description: NICs, addresses and routes. By default one NIC on `vmbr0`.
                properties:
                  additionalDevices:
                    description: Further NICs.
                    items:
                      description: A further NIC.
                      properties:
                        bridge:
                          description: The bridge or SDN vnet to plug into.
                          minLength: 1
                          type: string
                        dnsServers:
                          description: Name servers for this NIC, in place of the cluster's.
                          items:
                            type: string
                          minItems: 1
                          type: array
                        ipv4PoolRef:
                          description: The pool for its IPv4 address, in place of the cluster's.
                          properties:
                            apiGroup:
                              description: The pool's API group, such as `ipam.cluster.x-k8s.io`.
                              type: string
                            kind:
                              description: The pool's kind, such as `InClusterIPPool` or `GlobalInClusterIPPool`.
                              type: string
                            name:
                              description: The pool's name.
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                          x-kubernetes-map-type: atomic
                          x-kubernetes-validations:
                          - fieldPath: .apiGroup
                            message: is required
                            rule: has(self.apiGroup) && self.apiGroup != ''
                        ipv6PoolRef:
                          description: The pool for its IPv6 address, in place of the cluster's.
                          properties:
                            apiGroup:
                              description: The pool's API group, such as `ipam.cluster.x-k8s.io`.
                              type: string
                            kind:
                              description: The pool's kind, such as `InClusterIPPool` or `GlobalInClusterIPPool`.
                              type: string
                            name:
                              description: The pool's name.
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                          x-kubernetes-map-type: atomic
                          x-kubernetes-validations:
                          - fieldPath: .apiGroup
                            message: is required
                            rule: has(self.apiGroup) && self.apiGroup != ''
                        linkMtu:
                          description: The MTU inside the guest.
                          type: integer
                          x-kubernetes-validations:
                          - message: must be 1, or from 576 to 65520
                            rule: self == 1 || (self >= 576 && self <= 65520)
                        model:
                          default: virtio
                          description: The hardware to emulate.
                          enum:
                          - e1000
                          - virtio
                          - rtl8139
                          - vmxnet3
                          type: string
                        mtu:
                          description: The MTU on the Proxmox side; 1 takes the bridge's.
                          type: integer
                          x-kubernetes-validations:
                          - message: must be 1, or from 576 to 65520
                            rule: self == 1 || (self >= 576 && self <= 65520)
                        name:
                          description: The NIC's key in the VM's config, from `net1` on.
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: must not be net0, the default NIC
                            rule: self != 'net0'
                        routes:
                          description: Static routes.
                          items:
                            description: A static route.
                            properties:
                              metric:
                                description: The route's cost; 0 is unset.
                                format: int32
                                type: integer
                              table:
                                description: The routing table; 0 is unset.
                                format: int32
                                type: integer
                              to:
                                description: The destination.
                                type: string
                              via:
                                description: The gateway's address.
                                type: string
                            type: object
                          minItems: 1
                          type: array
                        routingPolicy:
                          description: Policy rules.
                          items:
                            description: A policy rule.
                            properties:
                              from:
                                description: The source to match.
                                type: string
                              priority:
                                description: The rule's place in the order.
                                format: int32
                                maximum: 4294967295
                                type: integer
                                x-kubernetes-validations:
                                - message: must be above 0, and not the reserved 32765 or 32766
                                  rule: (self > 0 && self < 32765) || (self > 32766)
                              table:
                                description: The table to look in.
                                format: int32
                                type: integer
                              to:
                                description: The destination to match.
                                type: string
                            type: object
                          minItems: 1
                          type: array
                        vlan:
                          description: The VLAN tag.
                          maximum: 4094
                          minimum: 1
                          type: integer
                      required:
                      - bridge
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: needs ipv4PoolRef or ipv6PoolRef
                        rule: has(self.ipv4PoolRef) || has(self.ipv6PoolRef)
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  default:
                    description: The NIC `net0`. By default it is on `vmbr0`.
                    properties:
                      bridge:
                        description: The bridge or SDN vnet to plug into.
                        minLength: 1
                        type: string
                      dnsServers:
                        description: Name servers for this NIC, in place of the cluster's.
                        items:
                          type: string
                        minItems: 1
                        type: array
                      ipv4PoolRef:
                        description: The pool for its IPv4 address, in place of the cluster's.
                        properties:
                          apiGroup:
                            description: The pool's API group, such as `ipam.cluster.x-k8s.io`.
                            type: string
                          kind:
                            description: The pool's kind, such as `InClusterIPPool` or `GlobalInClusterIPPool`.
                            type: string
                          name:
                            description: The pool's name.
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                        x-kubernetes-map-type: atomic
                        x-kubernetes-validations:
                        - fieldPath: .apiGroup
                          message: is required
                          rule: has(self.apiGroup) && self.apiGroup != ''
                      ipv6PoolRef:
                        description: The pool for its IPv6 address, in place of the cluster's.
                        properties:
                          apiGroup:
                            description: The pool's API group, such as `ipam.cluster.x-k8s.io`.
                            type: string
                          kind:
                            description: The pool's kind, such as `InClusterIPPool` or `GlobalInClusterIPPool`.
                            type: string
                          name:
                            description: The pool's name.
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                        x-kubernetes-map-type: atomic
                        x-kubernetes-validations:
                        - fieldPath: .apiGroup
                          message: is required
                          rule: has(self.apiGroup) && self.apiGroup != ''
                      model:
                        default: virtio
                        description: The hardware to emulate.
                        enum:
                        - e1000
                        - virtio
                        - rtl8139
                        - vmxnet3
                        type: string
                      mtu:
                        description: The MTU on the Proxmox side; 1 takes the bridge's.
                        type: integer
                        x-kubernetes-validations:
                        - message: must be 1, or from 576 to 65520
                          rule: self == 1 || (self >= 576 && self <= 65520)
                      vlan:
                        description: The VLAN tag.
                        maximum: 4094
                        minimum: 1
                        type: integer
                    required:
                    - bridge
                    type: object
                  vrfs:
                    description: VRFs to set up in the guest.
                    items:
                      description: A Linux VRF.
                      properties:
                        interfaces:
                          description: The NICs that belong to it.
                          items:
                            type: string
                          type: array
                        name:
                          description: The VRF device's name in the guest.
                          minLength: 3
                          type: string
                        routes:
                          description: Static routes.
                          items:
                            description: A static route.
                            properties:
                              metric:
                                description: The route's cost; 0 is unset.
                                format: int32
                                type: integer
                              table:
                                description: The routing table; 0 is unset.
                                format: int32
                                type: integer
                              to:
                                description: The destination.
                                type: string
                              via:
                                description: The gateway's address.
                                type: string
                            type: object
                          minItems: 1
                          type: array
                        routingPolicy:
                          description: Policy rules.
                          items:
                            description: A policy rule.
                            properties:
                              from:
                                description: The source to match.
                                type: string
                              priority:
                                description: The rule's place in the order.
                                format: int32
                                maximum: 4294967295
                                type: integer
                                x-kubernetes-validations:
                                - message: must be above 0, and not the reserved 32765 or 32766
                                  rule: (self > 0 && self < 32765) || (self > 32766)
                              table:
                                description: The table to look in.
                                format: int32
                                type: integer
                              to:
                                description: The destination to match.
                                type: string
                            type: object
                          minItems: 1
                          type: array
                        table:
                          description: The VRF's routing table.
                          format: int32
                          maximum: 4294967295
                          type: integer
                          x-kubernetes-validations:
                          - message: must be above 0, and not the kernel's own table 254 or 255
                            rule: (self > 0 && self < 254) || (self > 255)
                      required:
                      - name
                      - table
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                type: object
              numCores:
                description: Cores in each socket, with the same default.
                format: int32
                minimum: 1
                type: integer
              numSockets:
                description: CPU sockets. By default from the cluster's `limitRange`, else the template.
                format: int32
                minimum: 1
                type: integer
              pool:
                description: The Proxmox resource pool for the VM to join.
                type: string
              providerID:
                description: '`proxmox://` and the VM''s SMBIOS UUID. The controller sets it.'
                type: string
              snapName:
                description: The snapshot to clone from.
                type: string
              sourceNode:
                description: The host that holds the template `templateID`.
                minLength: 1
                type: string
              storage:
                description: The storage for a full clone's disks. By default the template's.
                type: string
              tags:
                description: Tags to add to the VM. They cannot be changed.
                items:
                  pattern: ^(?i)[a-z0-9_][a-z0-9_\-\+\.]*$
                  type: string
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              target:
                description: The one host to use, in place of `allowedNodes`.
                type: string
              templateID:
                description: The VMID of the template to clone.
                format: int32
                type: integer
              templateSelector:
                description: Finds the template by tags, in place of `sourceNode` and `templateID`.
                properties:
                  matchPolicy:
                    default: exact
                    description: '`exact` allows no other tags, `uniqueSubset` allows them, and `bestSubset` takes the template
                      with the fewest.'
                    enum:
                    - exact
                    - uniqueSubset
                    - bestSubset
                    type: string
                  matchTags:
                    description: The tags to look for, in any case.
                    items:
                      pattern: ^(?i)[a-z0-9_][a-z0-9_\-\+\.]*$
                      type: string
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                  useMachineVersion:
                    description: Adds the Machine's Kubernetes version, such as `v1.34.0`, to the tags that must match.
                    type: boolean
                required:
                - matchTags
                type: object
              virtualMachineID:
                description: The VM's VMID. The controller sets it; use `vmIDRange` to choose one.
                format: int64
                type: integer
              vmIDRange:
                description: Take the lowest free VMID in this range, not Proxmox's next one.
                properties:
                  end:
                    description: The highest.
                    format: int64
                    maximum: 999999999
                    minimum: 100
                    type: integer
                  start:
                    description: The lowest.
                    format: int64
                    maximum: 999999999
                    minimum: 100
                    type: integer
                required:
                - start
                - end
                type: object
                x-kubernetes-validations:
                - fieldPath: .end
                  message: must not be below start
                  rule: self.end >= self.start
            type: object
            x-kubernetes-validations:
            - fieldPath: .format
              message: 'needs full: true'
              rule: self.full || !has(self.format)
            - fieldPath: .storage
              message: 'needs full: true'
              rule: self.full || !has(self.storage)
            - message: needs exactly one of sourceNode and templateSelector
              rule: '[has(self.sourceNode), has(self.templateSelector)].exists_one(c, c)'
            - message: needs exactly one of templateID and templateSelector
              rule: '[has(self.templateID), has(self.templateSelector)].exists_one(c, c)'
          status:
            description: What the controller has seen.
            properties:
              addresses:
                description: The hostname and every address, the first NIC's first.
                items:
                  description: One name or address of a machine.
                  properties:
                    address:
                      description: The name or address.
                      maxLength: 256
                      minLength: 1
                      type: string
                    type:
                      description: What sort it is.
                      enum:
                      - Hostname
                      - ExternalIP
                      - InternalIP
                      - ExternalDNS
                      - InternalDNS
                      type: string
                  required:
                  - type
                  - address
                  type: object
                type: array
              bootstrapDataProvided:
                description: Whether the bootstrap data has been attached to the VM.
                type: boolean
              conditions:
                description: The object's state, with reasons.
                items:
                  description: One aspect of an object's state, in the form of Cluster API's v1beta1.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause, for people.
                      maxLength: 10240
                      minLength: 1
                      type: string
                    reason:
                      description: The cause in one CamelCase word, for programs.
                      maxLength: 256
                      minLength: 1
                      type: string
                    severity:
                      description: How bad a false condition is.
                      maxLength: 32
                      type: string
                    status:
                      description: '`True`, `False` or `Unknown`.'
                      type: string
                    type:
                      description: The aspect, such as `Ready`.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - type
                  - status
                  - lastTransitionTime
                  type: object
                type: array
              failureMessage:
                description: 'Never set: no failure is final. See the conditions.'
                type: string
              failureReason:
                description: 'Never set: no failure is final. See the conditions.'
                type: string
              ipAddresses:
                additionalProperties:
                  description: The first addresses of one NIC.
                  properties:
                    ipv4:
                      description: Its IPv4 address.
                      type: string
                    ipv6:
                      description: Its IPv6 address.
                      type: string
                  type: object
                description: The addresses by NIC.
                type: object
              network:
                description: Never written.
                items:
                  description: The state of one NIC.
                  properties:
                    connected:
                      description: Whether its link is up.
                      type: boolean
                    ipAddrs:
                      description: Its IP addresses.
                      items:
                        type: string
                      type: array
                    macAddr:
                      description: Its MAC address.
                      type: string
                    networkName:
                      description: Its name.
                      type: string
                  required:
                  - macAddr
                  type: object
                type: array
              proxmoxNode:
                description: The VM's host.
                type: string
              ready:
                description: Whether the VM has been provisioned.
                type: boolean
              retryAfter:
                description: CAPMOX's time for trying a failed task again. Kept so that its objects stay valid.
                format: date-time
                type: string
              taskRef:
                description: The Proxmox task that was last waited for.
                type: string
              vmStatus:
                description: '`pending` or `ready`.'
                type: string
            type: object
        type: object
    served: true
    storage: false
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.cluster\.x-k8s\.io/cluster-name
      name: Cluster
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.proxmoxNode
      name: Node
      type: string
    - jsonPath: .spec.virtualMachineID
      name: VMID
      type: integer
    - jsonPath: .status.numaNodes
      name: NUMA
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Step
      type: string
    - jsonPath: .status.addresses[?(@.type=="InternalIP")].address
      name: Address
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.providerID
      name: Provider_ID
      priority: 1
      type: string
    - jsonPath: .metadata.ownerReferences[?(@.kind=="Machine")].name
      name: Machine
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: 'The Proxmox side of a Machine: one VM, cloned from a template.'
        properties:
          apiVersion:
            description: The group and version that this object is written in.
            type: string
          kind:
            description: The kind of this object.
            type: string
          metadata:
            type: object
          spec:
            description: The VM to make. Edits have no effect once it is provisioned.
            properties:
              allowedNodes:
                description: The hosts to choose from, in place of the cluster's list.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              checks:
                description: The checks of the started guest to leave out.
                properties:
                  skipCloudInitStatus:
                    description: Do not wait for cloud-init. Talos and Flatcar need this.
                    type: boolean
                  skipQemuGuestAgent:
                    description: Do not wait for the guest agent, nor for cloud-init.
                    type: boolean
                type: object
              cpuType:
                description: Proxmox's `cpu` option, such as `host` or `x86-64-v3`. By default the template's.
                maxLength: 512
                pattern: ^[A-Za-z0-9][A-Za-z0-9._+=;,-]*$
                type: string
              description:
                description: Text for the VM's notes.
                type: string
              disks:
                description: The boot disk's size, and data disks.
                properties:
                  additionalVolumes:
                    description: Data disks to add.
                    items:
                      description: An empty data disk, which is deleted with the VM.
                      properties:
                        disk:
                          description: A free key in the VM's config, such as `scsi1`.
                          pattern: ^(scsi([12]?[0-9]|30)|virtio([0-9]|1[0-5])|sata[0-5]|ide[0-3])$
                          type: string
                        sizeGb:
                          description: Its size in GiB.
                          format: int32
                          minimum: 1
                          type: integer
                        storage:
                          description: The storage to make it on. By default that of the VM's own disks.
                          pattern: ^[A-Za-z][A-Za-z0-9._-]*[A-Za-z0-9]$
                          type: string
                      required:
                      - disk
                      - sizeGb
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - disk
                    x-kubernetes-list-type: map
                  bootVolume:
                    description: Grows the boot disk.
                    properties:
                      disk:
                        description: Its key in the VM's config, such as `scsi0`.
                        minLength: 1
                        type: string
                      sizeGb:
                        description: Its size in GiB, no less than in the template.
                        format: int32
                        minimum: 5
                        type: integer
                    required:
                    - disk
                    - sizeGb
                    type: object
                    x-kubernetes-validations:
                    - message: cannot be changed
                      rule: self == oldSelf
                type: object
              format:
                description: The disk format of a full clone.
                enum:
                - raw
                - qcow2
                - vmdk
                type: string
              full:
                default: true
                description: Copy the disks. False makes a linked clone.
                type: boolean
              isoStorage:
                description: The storage for the ISO that holds the bootstrap data. By default one on the host that takes
                  ISOs.
                pattern: ^[A-Za-z][A-Za-z0-9._-]*[A-Za-z0-9]$
                type: string
              memoryMiB:
                description: Memory in MiB. Unset or 0 takes it from the cluster's `limitRange`, else the template.
                format: int32
                minimum: 0
                multipleOf: 8
                type: integer
              metadataSettings:
                description: Additions to the guest's metadata.
                properties:
                  providerIDInjection:
                    description: Add the key `provider-id`.
                    type: boolean
                required:
                - providerIDInjection
                type: object
              network:
                description: NICs, addresses and routes.
                properties:
                  networkDevices:
                    description: The NICs.
                    items:
                      description: A NIC.
                      properties:
                        bridge:
                          description: The bridge or SDN vnet to plug into.
                          minLength: 1
                          type: string
                        defaultIPv4:
                          description: Whether to take an address from the zone's IPv4 pool. If no NIC says true, the first
                            one does so, unless it says false or has an IPv4 pool or DHCP of its own.
                          type: boolean
                        defaultIPv6:
                          description: The same for IPv6.
                          type: boolean
                        dhcp4:
                          description: Get an IPv4 address by DHCP. The guest agent reports it.
                          type: boolean
                        dhcp6:
                          description: Get an IPv6 address by DHCP. The guest agent reports it.
                          type: boolean
                        dnsServers:
                          description: Name servers for this NIC, in place of the cluster's.
                          items:
                            type: string
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: set
                        ipPoolRef:
                          description: Pools to take one address each from. A pool may be listed more than once.
                          items:
                            description: An address pool of any IPAM provider.
                            properties:
                              apiGroup:
                                description: The pool's API group, such as `ipam.cluster.x-k8s.io`.
                                type: string
                              kind:
                                description: The pool's kind, such as `InClusterIPPool` or `GlobalInClusterIPPool`.
                                type: string
                              name:
                                description: The pool's name.
                                type: string
                            required:
                            - kind
                            - name
                            type: object
                            x-kubernetes-map-type: atomic
                            x-kubernetes-validations:
                            - fieldPath: .apiGroup
                              message: is required
                              rule: has(self.apiGroup) && self.apiGroup != ''
                          type: array
                        linkMtu:
                          description: The MTU inside the guest.
                          format: int32
                          type: integer
                          x-kubernetes-validations:
                          - message: must be 1, or from 576 to 65520
                            rule: self == 1 || (self >= 576 && self <= 65520)
                        model:
                          default: virtio
                          description: The hardware to emulate.
                          enum:
                          - e1000
                          - virtio
                          - rtl8139
                          - vmxnet3
                          type: string
                        mtu:
                          description: The MTU on the Proxmox side; 1 takes the bridge's.
                          format: int32
                          type: integer
                          x-kubernetes-validations:
                          - message: must be 1, or from 576 to 65520
                            rule: self == 1 || (self >= 576 && self <= 65520)
                        name:
                          default: net0
                          description: The NIC's key in the VM's config. Names run from `net0` without gaps.
                          minLength: 4
                          pattern: ^net[0-9]+$
                          type: string
                        queues:
                          description: The number of packet queues.
                          format: int32
                          maximum: 65535
                          minimum: 1
                          type: integer
                        routes:
                          description: Static routes.
                          items:
                            description: A static route.
                            properties:
                              is6:
                                description: Whether `default` or `all` means IPv6. Needed when `via` does not tell.
                                type: boolean
                              metric:
                                description: The route's cost; the lowest wins.
                                format: int32
                                minimum: 0
                                type: integer
                              table:
                                description: The routing table. By default the VRF's, else the main one.
                                format: int32
                                type: integer
                              to:
                                description: 'The destination: an address, a CIDR, or `default` or `all` for a whole family.'
                                type: string
                              via:
                                description: The gateway's address.
                                type: string
                            type: object
                          minItems: 1
                          type: array
                        routingPolicy:
                          description: Policy rules.
                          items:
                            description: A policy rule, which sends matching packets to a routing table.
                            properties:
                              from:
                                description: The source to match, in the same form.
                                type: string
                              is6:
                                description: Whether `default` or `all` means IPv6. Needed when the other end does not tell.
                                type: boolean
                              priority:
                                description: The rule's place in the order; the lowest is tried first.
                                format: int64
                                maximum: 4294967295
                                type: integer
                                x-kubernetes-validations:
                                - message: must be above 0, and not the reserved 32765 or 32766
                                  rule: (self > 0 && self < 32765) || (self > 32766)
                              table:
                                description: The table to look in. Required on a NIC; in a VRF it can only be the VRF's.
                                format: int32
                                type: integer
                              to:
                                description: 'The destination to match: an address, a CIDR, or `default` or `all` for a whole
                                  family.'
                                type: string
                            type: object
                          minItems: 1
                          type: array
                        vlan:
                          description: The VLAN tag.
                          format: int32
                          maximum: 4094
                          minimum: 1
                          type: integer
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  vrfs:
                    description: VRFs to set up in the guest.
                    items:
                      description: 'A Linux VRF: NICs that share a routing table of their own.'
                      properties:
                        interfaces:
                          description: The NICs that belong to it.
                          items:
                            minLength: 4
                            pattern: ^net[0-9]+$
                            type: string
                          type: array
                        name:
                          description: The VRF device's name in the guest.
                          minLength: 3
                          type: string
                        routes:
                          description: Static routes.
                          items:
                            description: A static route.
                            properties:
                              is6:
                                description: Whether `default` or `all` means IPv6. Needed when `via` does not tell.
                                type: boolean
                              metric:
                                description: The route's cost; the lowest wins.
                                format: int32
                                minimum: 0
                                type: integer
                              table:
                                description: The routing table. By default the VRF's, else the main one.
                                format: int32
                                type: integer
                              to:
                                description: 'The destination: an address, a CIDR, or `default` or `all` for a whole family.'
                                type: string
                              via:
                                description: The gateway's address.
                                type: string
                            type: object
                          minItems: 1
                          type: array
                        routingPolicy:
                          description: Policy rules.
                          items:
                            description: A policy rule, which sends matching packets to a routing table.
                            properties:
                              from:
                                description: The source to match, in the same form.
                                type: string
                              is6:
                                description: Whether `default` or `all` means IPv6. Needed when the other end does not tell.
                                type: boolean
                              priority:
                                description: The rule's place in the order; the lowest is tried first.
                                format: int64
                                maximum: 4294967295
                                type: integer
                                x-kubernetes-validations:
                                - message: must be above 0, and not the reserved 32765 or 32766
                                  rule: (self > 0 && self < 32765) || (self > 32766)
                              table:
                                description: The table to look in. Required on a NIC; in a VRF it can only be the VRF's.
                                format: int32
                                type: integer
                              to:
                                description: 'The destination to match: an address, a CIDR, or `default` or `all` for a whole
                                  family.'
                                type: string
                            type: object
                          minItems: 1
                          type: array
                        table:
                          description: The VRF's routing table.
                          format: int32
                          maximum: 4294967295
                          minimum: 1
                          type: integer
                          x-kubernetes-validations:
                          - message: must be above 0, and not the kernel's own table 254 or 255
                            rule: (self > 0 && self < 254) || (self > 255)
                      required:
                      - name
                      - table
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  zone:
                    description: The cluster's `zoneConfig` zone whose pools are the default ones. Unset is the zone named
                      like the machine's failure domain, else the cluster's top-level pools.
                    pattern: ^[a-z0-9A-Z](?:[a-z0-9A-Z-_.]{0,61}[a-z0-9A-Z])?$
                    type: string
                required:
                - networkDevices
                type: object
              numCores:
                description: Cores in each socket, with the same default.
                format: int32
                minimum: 1
                type: integer
              numSockets:
                description: CPU sockets. By default from the cluster's `limitRange`, else the template.
                format: int32
                minimum: 1
                type: integer
              pciDevices:
                description: Devices to pass through, such as GPUs. The machine waits for a host that has them free.
                items:
                  description: A PCI device to pass through.
                  properties:
                    mapping:
                      description: The Proxmox resource mapping to take one free device from.
                      pattern: ^[A-Za-z][A-Za-z0-9_-]+$
                      type: string
                    pcie:
                      description: Attach it as PCI Express, which needs a template of machine type `q35`.
                      type: boolean
                  required:
                  - mapping
                  type: object
                maxItems: 16
                type: array
              pool:
                description: The Proxmox resource pool for the VM to join.
                type: string
              providerID:
                description: '`proxmox://` and the VM''s SMBIOS UUID. The controller sets it.'
                maxLength: 46
                minLength: 46
                pattern: ^proxmox://[a-fA-F0-9]{8}-[a-fA-F0-9]{4}-[a-fA-F0-9]{4}-[a-fA-F0-9]{4}-[a-fA-F0-9]{12}$
                type: string
              schedulerHints:
                description: How to choose among the hosts.
                properties:
                  evictionStrategy:
                    description: How a machine leaves a host with a `NoExecute` taint. With `Replace`, the default, Cluster
                      API replaces it. `LiveMigrate` migrates its VM, and waits if it cannot. `LiveMigrateIfPossible` has
                      it replaced in that case.
                    enum:
                    - Replace
                    - LiveMigrateIfPossible
                    - LiveMigrate
                    type: string
                  hostSelector:
                    description: Use only hosts with these labels; `{}` is every host.
                    properties:
                      matchExpressions:
                        description: Further tests.
                        items:
                          description: A test of one label.
                          properties:
                            key:
                              description: The label to test.
                              maxLength: 317
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9]$
                              type: string
                            operator:
                              description: How to test it. `NotIn` also passes when the label is missing.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: The values for `In` and `NotIn`.
                              items:
                                maxLength: 63
                                pattern: ^(([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9])?$
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .values
                            message: In and NotIn need values; Exists and DoesNotExist take none
                            rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && self.values.size() > 0)
                        maxItems: 64
                        type: array
                      matchLabels:
                        additionalProperties:
                          maxLength: 63
                          pattern: ^(([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9])?$
                          type: string
                        description: Labels that must have exactly these values.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  numa:
                    description: NUMA alignment. Unset binds nothing; `{}` is `best-effort`.
                    properties:
                      pinCPUs:
                        default: false
                        description: Also confine the VM to the CPUs of its NUMA nodes. Needs a ProxmoxHost's `numaNodes`
                          and a `root@pam` password login.
                        type: boolean
                      policy:
                        default: best-effort
                        description: '`none` binds nothing. `best-effort` binds where it can and refuses no host. `restricted`
                          needs as few NUMA nodes as the VM would take on an empty host. `single-numa-node` needs one NUMA
                          node to hold the VM.'
                        enum:
                        - none
                        - best-effort
                        - restricted
                        - single-numa-node
                        type: string
                      preferClosest:
                        default: false
                        description: Among equally wide sets of NUMA nodes, take the one with the least distance between them.
                        type: boolean
                    type: object
                  preemptible:
                    description: Whether a worker may be deleted to make room for a machine of higher priority. The default
                      is false.
                    type: boolean
                  priority:
                    description: A machine with a higher priority is offered room first. The default is 0.
                    format: int32
                    type: integer
                  tolerations:
                    description: The host taints to put up with.
                    items:
                      description: Lets a machine onto hosts that have a matching taint.
                      properties:
                        effect:
                          description: The taint's effect. Without one, every effect matches.
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          - ''
                          type: string
                        key:
                          description: The taint's key. Without one, every key matches.
                          maxLength: 317
                          pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: '`Equal`, the default, compares `value`. `Exists` takes any value.'
                          enum:
                          - Equal
                          - Exists
                          - ''
                          type: string
                        tolerationSeconds:
                          description: How long a machine may stay under a `NoExecute` taint before it must leave. Unset is
                            for ever.
                          format: int64
                          type: integer
                        value:
                          description: The taint's value.
                          maxLength: 63
                          pattern: ^(([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9])?$
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .operator
                        message: must be Exists when there is no key
                        rule: (has(self.key) && self.key != '') || (has(self.operator) && self.operator == 'Exists')
                      - fieldPath: .value
                        message: must be empty when operator is Exists
                        rule: '!has(self.operator) || self.operator != ''Exists'' || !has(self.value) || self.value == '''''
                      - fieldPath: .tolerationSeconds
                        message: needs effect NoExecute
                        rule: '!has(self.tolerationSeconds) || (has(self.effect) && self.effect == ''NoExecute'')'
                    maxItems: 64
                    type: array
                  topologySpreadConstraints:
                    description: How to spread machines. With none, siblings are spread over hosts as far as they fit.
                    items:
                      description: Spreads machines over the values of a host label.
                      properties:
                        labelSelector:
                          description: 'The machines to count. By default the siblings: the control plane, or the same MachineDeployment.'
                          properties:
                            matchExpressions:
                              description: Further tests.
                              items:
                                description: A test of one label.
                                properties:
                                  key:
                                    description: The label to test.
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9]$
                                    type: string
                                  operator:
                                    description: How to test it. `NotIn` also passes when the label is missing.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values for `In` and `NotIn`.
                                    items:
                                      maxLength: 63
                                      pattern: ^(([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9])?$
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - fieldPath: .values
                                  message: In and NotIn need values; Exists and DoesNotExist take none
                                  rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && self.values.size() > 0)
                              maxItems: 64
                              type: array
                            matchLabels:
                              additionalProperties:
                                maxLength: 63
                                pattern: ^(([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9])?$
                                type: string
                              description: Labels that must have exactly these values.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        matchLabelKeys:
                          description: Count only machines that have the new machine's own values for these labels.
                          items:
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9]$
                            type: string
                          type: array
                        maxSkew:
                          description: 'How many more machines a domain may have than the emptiest. Under `ScheduleAnyway`
                            it is no bound: a higher value only weakens the preference.'
                          format: int32
                          minimum: 1
                          type: integer
                        minDomains:
                          description: With fewer domains than this, the emptiest counts as holding none.
                          format: int32
                          minimum: 1
                          type: integer
                        nodeAffinityPolicy:
                          description: Whether only hosts that the machine may use form domains. The default is `Honor`.
                          enum:
                          - Honor
                          - Ignore
                          type: string
                        nodeTaintsPolicy:
                          description: Whether hosts with an untolerated taint are left out of the domains. The default is
                            `Ignore`.
                          enum:
                          - Honor
                          - Ignore
                          type: string
                        topologyKey:
                          description: The host label whose values are the domains. Every host has `kubernetes.io/hostname`.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9]$
                          type: string
                        whenUnsatisfiable:
                          description: Whether a machine waits rather than break the constraint.
                          enum:
                          - DoNotSchedule
                          - ScheduleAnyway
                          type: string
                      required:
                      - topologyKey
                      - maxSkew
                      - whenUnsatisfiable
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .minDomains
                        message: needs whenUnsatisfiable DoNotSchedule
                        rule: '!has(self.minDomains) || self.whenUnsatisfiable == ''DoNotSchedule'''
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - topologyKey
                    - whenUnsatisfiable
                    x-kubernetes-list-type: map
                type: object
              snapName:
                description: The snapshot to clone from.
                type: string
              sourceNode:
                description: The host that holds the template `templateID`.
                minLength: 1
                type: string
              storage:
                description: The storage for a full clone's disks. By default the template's.
                type: string
              tags:
                description: Tags to add to the VM. They cannot be changed.
                items:
                  pattern: ^(?i)[a-z0-9_][a-z0-9_\-\+\.]*$
                  type: string
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              templateID:
                description: The VMID of the template to clone.
                format: int32
                type: integer
              templateSelector:
                description: Finds the template by tags, in place of `sourceNode` and `templateID`.
                properties:
                  matchPolicy:
                    default: exact
                    description: '`exact` allows no other tags, `uniqueSubset` allows them, and `bestSubset` takes the template
                      with the fewest.'
                    enum:
                    - exact
                    - uniqueSubset
                    - bestSubset
                    type: string
                  matchTags:
                    description: The tags to look for, in any case.
                    items:
                      pattern: ^(?i)[a-z0-9_][a-z0-9_\-\+\.]*$
                      type: string
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                  useMachineVersion:
                    description: Adds the Machine's Kubernetes version, such as `v1.34.0`, to the tags that must match.
                    type: boolean
                required:
                - matchTags
                type: object
              virtualMachineID:
                description: The VM's VMID. The controller sets it; use `vmIDRange` to choose one.
                format: int64
                type: integer
              vmIDRange:
                description: Take the lowest free VMID in this range, not Proxmox's next one.
                properties:
                  end:
                    description: The highest.
                    format: int64
                    maximum: 999999999
                    minimum: 100
                    type: integer
                  start:
                    description: The lowest.
                    format: int64
                    maximum: 999999999
                    minimum: 100
                    type: integer
                required:
                - start
                - end
                type: object
                x-kubernetes-validations:
                - fieldPath: .end
                  message: must not be below start
                  rule: self.end >= self.start
            required:
            - network
            type: object
            x-kubernetes-validations:
            - fieldPath: .format
              message: 'needs full: true'
              rule: self.full || !has(self.format)
            - fieldPath: .storage
              message: 'needs full: true'
              rule: self.full || !has(self.storage)
            - message: needs either templateSelector, or both sourceNode and templateID
              rule: has(self.templateSelector) || (has(self.templateID) && has(self.sourceNode))
            - message: needs exactly one of sourceNode and templateSelector
              rule: '[has(self.sourceNode), has(self.templateSelector)].exists_one(c, c)'
            - message: needs exactly one of templateID and templateSelector
              rule: '[has(self.templateID), has(self.templateSelector)].exists_one(c, c)'
          status:
            description: What the controller has seen.
            properties:
              addresses:
                description: The hostname and every address, the first NIC's first.
                items:
                  description: One name or address of a machine.
                  properties:
                    address:
                      description: The name or address.
                      maxLength: 256
                      minLength: 1
                      type: string
                    type:
                      description: What sort it is.
                      enum:
                      - Hostname
                      - ExternalIP
                      - InternalIP
                      - ExternalDNS
                      - InternalDNS
                      type: string
                  required:
                  - type
                  - address
                  type: object
                type: array
              bootstrapDataProvided:
                description: Whether the bootstrap data has been attached to the VM.
                type: boolean
              conditions:
                description: The machine's state, with reasons.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that this was judged on.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: The cause in one CamelCase word, for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    type:
                      description: The aspect, such as `Ready`.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failureDomain:
                description: That host's failure domain.
                type: string
              initialization:
                description: Whether the VM has been provisioned.
                minProperties: 1
                properties:
                  provisioned:
                    description: True once first provisioning is over. It never turns false again; later trouble shows in
                      the conditions.
                    type: boolean
                type: object
              interruptible:
                description: True if the machine is preemptible. Cluster API then labels its Node `cluster.x-k8s.io/interruptible`.
                type: boolean
              ipAddresses:
                description: The addresses by NIC.
                items:
                  description: The addresses of one NIC.
                  properties:
                    ipv4:
                      description: IPv4 addresses, without prefix length.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: set
                    ipv6:
                      description: IPv6 addresses, without prefix length.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: set
                    net:
                      description: The NIC's name, or `default` for the addresses from the zone's pools.
                      minLength: 4
                      pattern: ^(net[0-9]+|default)$
                      type: string
                  required:
                  - net
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - net
                x-kubernetes-list-type: map
              network:
                description: CAPMOX defines this and never writes it. Kept so that the schemas match.
                items:
                  description: The state of one NIC.
                  properties:
                    connected:
                      description: Whether its link is up.
                      type: boolean
                    ipAddrs:
                      description: Its IP addresses.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: set
                    macAddr:
                      description: Its MAC address.
                      maxLength: 17
                      minLength: 17
                      pattern: ^([0-9A-Fa-f]{2}[:]){5}([0-9A-Fa-f]{2})$
                      type: string
                    networkName:
                      description: Its name.
                      minLength: 4
                      pattern: ^net[0-9]+$
                      type: string
                  required:
                  - connected
                  - macAddr
                  type: object
                type: array
              numaNodes:
                description: The host's NUMA nodes that the VM is bound to.
                items:
                  format: int32
                  type: integer
                type: array
              proxmoxNode:
                description: The VM's host.
                type: string
              retryAfter:
                description: CAPMOX's time for trying a failed task again. Kept so that its objects stay valid.
                format: date-time
                type: string
              size:
                description: The VM's size after defaults and overrides.
                properties:
                  cores:
                    description: The cores in each socket.
                    format: int32
                    type: integer
                  cpuLimit:
                    description: The most CPU that it can use, as a quantity.
                    type: string
                  cpuRequest:
                    description: The CPU that is charged to its host, as a quantity.
                    type: string
                  memoryMiB:
                    description: Its memory.
                    format: int64
                    type: integer
                  memoryRequestMiB:
                    description: The memory that is charged to its host.
                    format: int64
                    type: integer
                  sockets:
                    description: Its CPU sockets.
                    format: int32
                    type: integer
                type: object
              taskRef:
                description: The Proxmox task that was last waited for.
                type: string
              vmStatus:
                description: '`pending` or `ready`.'
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
