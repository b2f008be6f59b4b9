# hack/generate writes this file.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    cert-manager.io/inject-ca-from: capmox-py-system/capmox-py-serving-cert
  labels:
    cluster.x-k8s.io/v1beta1: v1alpha2
    cluster.x-k8s.io/v1beta2: v1alpha2
  name: proxmoxmachinetemplates.infrastructure.cluster.x-k8s.io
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
    kind: ProxmoxMachineTemplate
    listKind: ProxmoxMachineTemplateList
    plural: proxmoxmachinetemplates
    shortNames:
    - pmt
    singular: proxmoxmachinetemplate
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The template for the ProxmoxMachines of a control plane or MachineDeployment.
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
            description: The template's content.
            properties:
              template:
                description: What each ProxmoxMachine starts as.
                properties:
                  metadata:
                    description: Labels and annotations for each object.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Their annotations.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Their labels.
                        type: object
                    type: object
                  spec:
                    description: Its spec.
                    properties:
                      allowedNodes:
                        description: The hosts to choose from, in place of the cluster's list.
                        items:
                          type: string
                        type: array
                      checks:
                        description: Turns off checks that the controller makes after it has started the VM.
                        properties:
                          skipCloudInitStatus:
                            description: The controller waits for the guest agent, but does not ask whether the guest has
                              bootstrapped. Set this if the guest cannot answer, as with Talos, to avoid a warning.
                            type: boolean
                          skipQemuGuestAgent:
                            description: The controller waits neither for the guest agent nor for cloud-init. Set this if
                              the image has no guest agent.
                            type: boolean
                        type: object
                      description:
                        description: The text of the VM's notes. By default the VM keeps the template's. The controller adds
                          a last line that marks the VM as its own.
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
                        description: Makes a full clone, which copies the disks. Set it to false for a linked clone.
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
                                      description: The pool's API group, such as `ipam.cluster.x-k8s.io`. It is required.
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
                                      description: The pool's API group, such as `ipam.cluster.x-k8s.io`. It is required.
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
                                    description: The pool's API group, such as `ipam.cluster.x-k8s.io`. It is required.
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
                                    description: The pool's API group, such as `ipam.cluster.x-k8s.io`. It is required.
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
                        description: The number of cores in each socket. By default it comes from the cluster's `limitRange`,
                          or else from the template.
                        format: int32
                        minimum: 1
                        type: integer
                      numSockets:
                        description: The number of CPU sockets. By default it comes from the cluster's `limitRange`, or else
                          from the template.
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
                        description: The template's snapshot to clone from.
                        type: string
                      sourceNode:
                        description: The host that holds the template. Set it together with `templateID`.
                        minLength: 1
                        type: string
                      storage:
                        description: The storage for a full clone's disks. By default it is the template's storage.
                        type: string
                      tags:
                        description: Tags to add to those of the template. They cannot be changed later.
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
                        description: Finds the template by its tags, in place of `sourceNode` and `templateID`. Matches on
                          different hosts count as copies of one template.
                        properties:
                          matchPolicy:
                            default: exact
                            description: Whether the template may have other tags too. With `exact` it may not, and with `uniqueSubset`
                              it may. `bestSubset` takes the template that has the fewest other tags.
                            enum:
                            - exact
                            - uniqueSubset
                            - bestSubset
                            type: string
                          matchTags:
                            description: The tags that the template must have. Upper and lower case are the same.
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
                        description: The VM's VMID. The controller sets it. To choose a VMID, use `vmIDRange`.
                        format: int64
                        type: integer
                      vmIDRange:
                        description: The VM gets the lowest free VMID in this range. By default the search starts at the next
                          VMID that Proxmox suggests.
                        properties:
                          end:
                            description: The highest VMID to use.
                            format: int64
                            maximum: 999999999
                            minimum: 100
                            type: integer
                          start:
                            description: The lowest VMID to use.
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
                required:
                - spec
                type: object
            required:
            - template
            type: object
        type: object
    served: true
    storage: false
  - name: v1alpha2
    schema:
      openAPIV3Schema:
        description: The template for the ProxmoxMachines of a control plane or MachineDeployment.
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
            description: The template's content, which cannot be changed. To change the machines, make a new template and
              point their owner to it. That starts a rollout.
            properties:
              template:
                description: What each ProxmoxMachine starts as.
                properties:
                  metadata:
                    description: Labels and annotations for each object that is made from the template.
                    minProperties: 1
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Their annotations.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Their labels.
                        type: object
                    type: object
                  spec:
                    description: The spec of each ProxmoxMachine. You may leave out the template VM if a ClusterClass fills
                      it in.
                    properties:
                      allowedNodes:
                        description: The hosts that this machine may be placed on. It replaces the cluster's `allowedNodes`.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: set
                      checks:
                        description: Turns off checks that the controller makes after it has started the VM.
                        properties:
                          skipCloudInitStatus:
                            description: The controller waits for the guest agent, but does not ask whether the guest has
                              bootstrapped. Set this if the guest cannot answer, as with Talos, to avoid a warning.
                            type: boolean
                          skipQemuGuestAgent:
                            description: The controller waits neither for the guest agent nor for cloud-init. Set this if
                              the image has no guest agent.
                            type: boolean
                        type: object
                      cpuType:
                        description: Proxmox's `cpu` option, such as `host` or `x86-64-v3`. By default the VM keeps the template's.
                        maxLength: 512
                        pattern: ^[A-Za-z0-9][A-Za-z0-9._+=;,-]*$
                        type: string
                      description:
                        description: The text of the VM's notes. By default the VM keeps the template's. The controller adds
                          a last line that marks the VM as its own.
                        type: string
                      disks:
                        description: The boot disk's size, and data disks.
                        properties:
                          additionalVolumes:
                            description: Empty data disks to add. They are deleted with the VM.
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
                                  description: The storage for the disk. By default it is the storage of the VM's other disks.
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
                            description: Grows the boot disk. It cannot be changed later.
                            properties:
                              disk:
                                description: The disk's key in the VM's config, such as `scsi0`.
                                minLength: 1
                                type: string
                              sizeGb:
                                description: The disk's size in GiB. It must be at least as large as in the template.
                                format: int32
                                minimum: 5
                                type: integer
                            required:
                            - disk
                            - sizeGb
                            type: object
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
                        description: Makes a full clone, which copies the disks. Set it to false for a linked clone.
                        type: boolean
                      isoStorage:
                        description: The storage for the ISO that holds the bootstrap data. By default the controller picks
                          one of the host's storages for ISOs.
                        pattern: ^[A-Za-z][A-Za-z0-9._-]*[A-Za-z0-9]$
                        type: string
                      memoryMiB:
                        description: The memory in MiB, as a multiple of 8. If it is unset or 0, it comes from the cluster's
                          `limitRange`, or else from the template.
                        format: int32
                        minimum: 0
                        multipleOf: 8
                        type: integer
                      metadataSettings:
                        description: Additions to the guest's cloud-init metadata.
                        properties:
                          providerIDInjection:
                            description: Adds the key `provider-id`, which holds the machine's provider ID.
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
                                  description: The bridge or SDN vnet to connect the NIC to.
                                  minLength: 1
                                  type: string
                                defaultIPv4:
                                  description: Whether the NIC gets an address from the IPv4 pool of the cluster, or of the
                                    machine's zone. Only one NIC can. By default the first NIC does, unless it has `dhcp4`
                                    or an IPv4 pool of its own.
                                  type: boolean
                                defaultIPv6:
                                  description: Whether the NIC gets an address from the IPv6 pool of the cluster, or of the
                                    machine's zone. Only one NIC can. By default the first NIC does, unless it has `dhcp6`
                                    or an IPv6 pool of its own.
                                  type: boolean
                                dhcp4:
                                  description: The NIC gets an IPv4 address by DHCP. The controller learns the address from
                                    the guest agent.
                                  type: boolean
                                dhcp6:
                                  description: The NIC gets an IPv6 address by DHCP. The controller learns the address from
                                    the guest agent.
                                  type: boolean
                                dnsServers:
                                  description: Name servers for this NIC, in place of the cluster's.
                                  items:
                                    type: string
                                  minItems: 1
                                  type: array
                                  x-kubernetes-list-type: set
                                ipPoolRef:
                                  description: The NIC gets one address from each of these pools. List a pool twice to get
                                    two addresses from it.
                                  items:
                                    description: An address pool of any IPAM provider.
                                    properties:
                                      apiGroup:
                                        description: The pool's API group, such as `ipam.cluster.x-k8s.io`. It is required.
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
                                  description: The MTU inside the guest, from 1280 to 65520.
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
                                  description: The MTU on the Proxmox side, from 1280 to 65520. Set it to 1 to use the bridge's
                                    MTU.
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
                                  description: The number of packet queues. Proxmox allows at most 64.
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
                                        description: Whether `default` or `all` means IPv6. Set it if the route has no `via`
                                          to show the IP family.
                                        type: boolean
                                      metric:
                                        description: The route's metric. Among routes to one destination, the lowest metric
                                          wins.
                                        format: int32
                                        minimum: 0
                                        type: integer
                                      table:
                                        description: The routing table for a NIC's route. By default it is the table of the
                                          NIC's VRF, or else the main table. A VRF's own routes always use the VRF's table.
                                        format: int32
                                        type: integer
                                      to:
                                        description: 'The destination: an address, a CIDR, or `default` or `all` for a whole
                                          family.'
                                        type: string
                                      via:
                                        description: The gateway's address.
                                        type: string
                                    type: object
                                  minItems: 1
                                  type: array
                                routingPolicy:
                                  description: Policy rules, which send matching packets to a routing table.
                                  items:
                                    description: A policy rule, which sends matching packets to a routing table.
                                    properties:
                                      from:
                                        description: The source to match, in the same form.
                                        type: string
                                      is6:
                                        description: Whether `default` or `all` means IPv6. Set it if neither `to` nor `from`
                                          shows the IP family.
                                        type: boolean
                                      priority:
                                        description: The rule's priority. The guest tries the rule with the lowest number
                                          first.
                                        format: int64
                                        maximum: 4294967295
                                        type: integer
                                        x-kubernetes-validations:
                                        - message: must be above 0, and not the reserved 32765 or 32766
                                          rule: (self > 0 && self < 32765) || (self > 32766)
                                      table:
                                        description: The routing table for matching packets. A NIC's rule must name it. A
                                          VRF's rule can use only the VRF's table.
                                        format: int32
                                        type: integer
                                      to:
                                        description: 'The destination to match: an address, a CIDR, or `default` or `all`
                                          for a whole family.'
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
                                        description: Whether `default` or `all` means IPv6. Set it if the route has no `via`
                                          to show the IP family.
                                        type: boolean
                                      metric:
                                        description: The route's metric. Among routes to one destination, the lowest metric
                                          wins.
                                        format: int32
                                        minimum: 0
                                        type: integer
                                      table:
                                        description: The routing table for a NIC's route. By default it is the table of the
                                          NIC's VRF, or else the main table. A VRF's own routes always use the VRF's table.
                                        format: int32
                                        type: integer
                                      to:
                                        description: 'The destination: an address, a CIDR, or `default` or `all` for a whole
                                          family.'
                                        type: string
                                      via:
                                        description: The gateway's address.
                                        type: string
                                    type: object
                                  minItems: 1
                                  type: array
                                routingPolicy:
                                  description: Policy rules, which send matching packets to a routing table.
                                  items:
                                    description: A policy rule, which sends matching packets to a routing table.
                                    properties:
                                      from:
                                        description: The source to match, in the same form.
                                        type: string
                                      is6:
                                        description: Whether `default` or `all` means IPv6. Set it if neither `to` nor `from`
                                          shows the IP family.
                                        type: boolean
                                      priority:
                                        description: The rule's priority. The guest tries the rule with the lowest number
                                          first.
                                        format: int64
                                        maximum: 4294967295
                                        type: integer
                                        x-kubernetes-validations:
                                        - message: must be above 0, and not the reserved 32765 or 32766
                                          rule: (self > 0 && self < 32765) || (self > 32766)
                                      table:
                                        description: The routing table for matching packets. A NIC's rule must name it. A
                                          VRF's rule can use only the VRF's table.
                                        format: int32
                                        type: integer
                                      to:
                                        description: 'The destination to match: an address, a CIDR, or `default` or `all`
                                          for a whole family.'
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
                            description: The zone of the cluster's `zoneConfig` whose pools and name servers the machine uses.
                              By default it is the zone that has the name of the machine's failure domain. If there is none,
                              the machine uses the cluster's own.
                            pattern: ^[a-z0-9A-Z](?:[a-z0-9A-Z-_.]{0,61}[a-z0-9A-Z])?$
                            type: string
                        required:
                        - networkDevices
                        type: object
                      numCores:
                        description: The number of cores in each socket. By default it comes from the cluster's `limitRange`,
                          or else from the template.
                        format: int32
                        minimum: 1
                        type: integer
                      numSockets:
                        description: The number of CPU sockets. By default it comes from the cluster's `limitRange`, or else
                          from the template.
                        format: int32
                        minimum: 1
                        type: integer
                      pciDevices:
                        description: Devices to pass through, such as GPUs. The machine waits for a host that has them free.
                        items:
                          description: A PCI device to pass through.
                          properties:
                            mapping:
                              description: The name of a PCI resource mapping in Proxmox. The VM gets one free device of it.
                              pattern: ^[A-Za-z][A-Za-z0-9_-]+$
                              type: string
                            pcie:
                              description: Attaches the device as PCI Express. The template's machine type must be `q35`.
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
                        description: How the controller chooses a host. Tolerations add to the cluster's. Each other hint
                          replaces the cluster's.
                        properties:
                          evictionStrategy:
                            description: How a machine leaves a host that has a `NoExecute` taint. With `Replace`, the default,
                              Cluster API replaces the machine. With `LiveMigrate`, the controller migrates the VM, and waits
                              until it can. With `LiveMigrateIfPossible`, a machine that cannot migrate is replaced.
                            enum:
                            - Replace
                            - LiveMigrateIfPossible
                            - LiveMigrate
                            type: string
                          hostSelector:
                            description: Allows only the hosts whose ProxmoxHost has matching labels. `{}` allows every host.
                            properties:
                              matchExpressions:
                                description: Further tests that the labels must pass.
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
                                    rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && self.values.size() >
                                      0)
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
                            description: Binds the VM's memory to NUMA nodes of its host. By default the VM is not bound.
                              `{}` means the policy `best-effort`.
                            properties:
                              pinCPUs:
                                default: false
                                description: Also confines the VM to the CPUs of its NUMA nodes. The ProxmoxHost must list
                                  its `numaNodes`, and the controller must log in as `root@pam` with a password.
                                type: boolean
                              policy:
                                default: best-effort
                                description: How strictly the VM is aligned. `none` does not bind the VM. `best-effort` binds
                                  it where there is room, and refuses no host. `restricted` refuses a host where the VM would
                                  span more NUMA nodes than it would if that host were empty. `single-numa-node` refuses a
                                  host unless one NUMA node can hold the VM.
                                enum:
                                - none
                                - best-effort
                                - restricted
                                - single-numa-node
                                type: string
                              preferClosest:
                                default: false
                                description: If the VM spans several NUMA nodes, prefer those that are closest to each other.
                                  The distances come from the ProxmoxHost's `numaNodes`.
                                type: boolean
                            type: object
                          preemptible:
                            description: Whether the controller may delete a worker to make room for a machine of higher priority.
                              The default is false.
                            type: boolean
                          priority:
                            description: Waiting machines get room in order of priority, the highest first. The default is
                              0.
                            format: int32
                            type: integer
                          tolerations:
                            description: The taints that do not keep a machine off a host. A machine has its cluster's tolerations
                              and its own.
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
                                  description: With `Equal`, the default, the taint must have the same `value`. With `Exists`,
                                    any value matches.
                                  enum:
                                  - Equal
                                  - Exists
                                  - ''
                                  type: string
                                tolerationSeconds:
                                  description: How long a machine may stay on a host that has a matching `NoExecute` taint.
                                    By default it may stay for ever.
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
                                rule: '!has(self.operator) || self.operator != ''Exists'' || !has(self.value) || self.value
                                  == '''''
                              - fieldPath: .tolerationSeconds
                                message: needs effect NoExecute
                                rule: '!has(self.tolerationSeconds) || (has(self.effect) && self.effect == ''NoExecute'')'
                            maxItems: 64
                            type: array
                          topologySpreadConstraints:
                            description: Spreads machines over racks, zones or hosts. By default the machines of a control
                              plane or MachineDeployment are spread over hosts, as far as they fit. With `MostAllocated`,
                              only the control plane is.
                            items:
                              description: Spreads machines over the values of a host label.
                              properties:
                                labelSelector:
                                  description: 'Selects the machines to count. By default these are the new machine''s siblings:
                                    its control plane, or its MachineDeployment.'
                                  properties:
                                    matchExpressions:
                                      description: Further tests that the labels must pass.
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
                                          rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && self.values.size()
                                            > 0)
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
                                  description: Counts only the machines that have the same values for these labels as the
                                    new machine.
                                  items:
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9]$
                                    type: string
                                  type: array
                                maxSkew:
                                  description: How many more machines a domain may have than the emptiest domain. With `ScheduleAnyway`
                                    this is not a limit, and a higher value only weakens the preference.
                                  format: int32
                                  minimum: 1
                                  type: integer
                                minDomains:
                                  description: The number of domains to expect. While there are fewer, no domain may have
                                    more than `maxSkew` machines. It needs `DoNotSchedule`.
                                  format: int32
                                  minimum: 1
                                  type: integer
                                nodeAffinityPolicy:
                                  description: With `Honor`, the default, only the hosts that the machine is allowed on form
                                    domains. With `Ignore`, the other hosts do too.
                                  enum:
                                  - Honor
                                  - Ignore
                                  type: string
                                nodeTaintsPolicy:
                                  description: With `Honor`, a host forms no domain if it has a taint that the machine does
                                    not tolerate. The default is `Ignore`.
                                  enum:
                                  - Honor
                                  - Ignore
                                  type: string
                                topologyKey:
                                  description: The host label to spread over. Hosts that have the same value form one domain.
                                    Every host has the label `kubernetes.io/hostname`.
                                  maxLength: 317
                                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9]$
                                  type: string
                                whenUnsatisfiable:
                                  description: With `DoNotSchedule`, a machine waits if every host would break the constraint.
                                    With `ScheduleAnyway`, the constraint is only a preference.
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
                        description: The template's snapshot to clone from.
                        type: string
                      sourceNode:
                        description: The host that holds the template. Set it together with `templateID`.
                        minLength: 1
                        type: string
                      storage:
                        description: The storage for a full clone's disks. By default it is the template's storage.
                        type: string
                      tags:
                        description: Tags to add to those of the template. They cannot be changed later.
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
                        description: Finds the template by its tags, in place of `sourceNode` and `templateID`. Matches on
                          different hosts count as copies of one template.
                        properties:
                          matchPolicy:
                            default: exact
                            description: Whether the template may have other tags too. With `exact` it may not, and with `uniqueSubset`
                              it may. `bestSubset` takes the template that has the fewest other tags.
                            enum:
                            - exact
                            - uniqueSubset
                            - bestSubset
                            type: string
                          matchTags:
                            description: The tags that the template must have. Upper and lower case are the same.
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
                        description: The VM's VMID. The controller sets it. To choose a VMID, use `vmIDRange`.
                        format: int64
                        type: integer
                      vmIDRange:
                        description: The VM gets the lowest free VMID in this range. By default the search starts at the next
                          VMID that Proxmox suggests.
                        properties:
                          end:
                            description: The highest VMID to use.
                            format: int64
                            maximum: 999999999
                            minimum: 100
                            type: integer
                          start:
                            description: The lowest VMID to use.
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
                required:
                - spec
                type: object
            required:
            - template
            type: object
          status:
            description: What the cluster autoscaler needs to scale from zero.
            properties:
              capacity:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  x-kubernetes-int-or-string: true
                description: The resources that each machine would have, such as `cpu` and `memory`.
                type: object
              conditions:
                description: Whether the capacity is known, and if not, why.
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
                      description: The `metadata.generation` that the controller saw when it set this condition.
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
              nodeInfo:
                description: The platform that each machine would have.
                properties:
                  architecture:
                    description: Its CPU architecture.
                    enum:
                    - amd64
                    - arm64
                    - s390x
                    - ppc64le
                    type: string
                  operatingSystem:
                    description: Its operating system, such as `linux`.
                    type: string
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
