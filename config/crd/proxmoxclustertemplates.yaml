# hack/generate writes this file.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    cert-manager.io/inject-ca-from: capmox-py-system/capmox-py-serving-cert
  labels:
    cluster.x-k8s.io/v1beta1: v1alpha2
    cluster.x-k8s.io/v1beta2: v1alpha2
  name: proxmoxclustertemplates.infrastructure.cluster.x-k8s.io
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
    kind: ProxmoxClusterTemplate
    listKind: ProxmoxClusterTemplateList
    plural: proxmoxclustertemplates
    shortNames:
    - pct
    singular: proxmoxclustertemplate
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The template for the ProxmoxClusters of a ClusterClass.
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
                description: What each ProxmoxCluster starts as.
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
                        description: The hosts to choose from.
                        items:
                          type: string
                        type: array
                      cloneSpec:
                        description: Kept for old ClusterClasses, whose patches write here. As in CAPMOX, it has no effect
                          on any VM.
                        properties:
                          machineSpec:
                            additionalProperties:
                              description: The VM to make.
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
                                      description: The controller waits for the guest agent, but does not ask whether the
                                        guest has bootstrapped. Set this if the guest cannot answer, as with Talos, to avoid
                                        a warning.
                                      type: boolean
                                    skipQemuGuestAgent:
                                      description: The controller waits neither for the guest agent nor for cloud-init. Set
                                        this if the image has no guest agent.
                                      type: boolean
                                  type: object
                                description:
                                  description: The text of the VM's notes. By default the VM keeps the template's. The controller
                                    adds a last line that marks the VM as its own.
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
                                                description: The pool's API group, such as `ipam.cluster.x-k8s.io`. It is
                                                  required.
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
                                                description: The pool's API group, such as `ipam.cluster.x-k8s.io`. It is
                                                  required.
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
                                  description: The number of cores in each socket. By default it comes from the cluster's
                                    `limitRange`, or else from the template.
                                  format: int32
                                  minimum: 1
                                  type: integer
                                numSockets:
                                  description: The number of CPU sockets. By default it comes from the cluster's `limitRange`,
                                    or else from the template.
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
                                  description: Finds the template by its tags, in place of `sourceNode` and `templateID`.
                                    Matches on different hosts count as copies of one template.
                                  properties:
                                    matchPolicy:
                                      default: exact
                                      description: Whether the template may have other tags too. With `exact` it may not,
                                        and with `uniqueSubset` it may. `bestSubset` takes the template that has the fewest
                                        other tags.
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
                                      description: Adds the Machine's Kubernetes version, such as `v1.34.0`, to the tags that
                                        must match.
                                      type: boolean
                                  required:
                                  - matchTags
                                  type: object
                                virtualMachineID:
                                  description: The VM's VMID. The controller sets it. To choose a VMID, use `vmIDRange`.
                                  format: int64
                                  type: integer
                                vmIDRange:
                                  description: The VM gets the lowest free VMID in this range. By default the search starts
                                    at the next VMID that Proxmox suggests.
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
                            description: Machine specs by role.
                            type: object
                          sshAuthorizedKeys:
                            description: SSH public keys.
                            items:
                              type: string
                            type: array
                          virtualIPNetworkInterface:
                            description: The interface for kube-vip.
                            type: string
                        required:
                        - machineSpec
                        type: object
                      controlPlaneEndpoint:
                        description: The API server's address.
                        properties:
                          host:
                            description: An IP address or DNS name.
                            maxLength: 512
                            type: string
                          port:
                            description: The TCP port.
                            format: int32
                            type: integer
                        type: object
                        x-kubernetes-validations:
                        - message: needs a port from 1 to 65535
                          rule: self.port > 0 && self.port < 65536
                      credentialsRef:
                        description: The Secret with this cluster's Proxmox credentials. By default the controller uses its
                          own.
                        properties:
                          name:
                            description: The Secret's name. The Secret needs the key `url`, and either `token` and `secret`
                              or `user` and `password`. It may also have `root_ca` and `insecure`.
                            type: string
                          namespace:
                            description: The Secret's namespace. By default it is the cluster's. To use another, start the
                              controller with `--allow-cross-namespace-credentials`.
                            type: string
                        type: object
                        x-kubernetes-map-type: atomic
                      dnsServers:
                        description: The default name servers. A NIC can name its own.
                        items:
                          type: string
                        minItems: 1
                        type: array
                      externalManagedControlPlane:
                        description: The control-plane provider fills in the endpoint.
                        type: boolean
                      ipv4Config:
                        description: The default IPv4 pool.
                        properties:
                          addresses:
                            description: Single addresses, ranges and CIDRs.
                            items:
                              type: string
                            type: array
                          gateway:
                            description: The gateway of the default route.
                            type: string
                          metric:
                            default: 100
                            description: The metric of the default route.
                            format: int32
                            type: integer
                          prefix:
                            description: The subnet's prefix length.
                            maximum: 128
                            type: integer
                        required:
                        - addresses
                        - metric
                        - prefix
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .addresses
                          message: must not be empty
                          rule: self.addresses.size() > 0
                      ipv6Config:
                        description: The default IPv6 pool.
                        properties:
                          addresses:
                            description: Single addresses, ranges and CIDRs.
                            items:
                              type: string
                            type: array
                          gateway:
                            description: The gateway of the default route.
                            type: string
                          metric:
                            default: 100
                            description: The metric of the default route.
                            format: int32
                            type: integer
                          prefix:
                            description: The subnet's prefix length.
                            maximum: 128
                            type: integer
                        required:
                        - addresses
                        - metric
                        - prefix
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .addresses
                          message: must not be empty
                          rule: self.addresses.size() > 0
                      schedulerHints:
                        description: How to choose among the hosts.
                        properties:
                          memoryAdjustment:
                            description: The percentage of a host's memory that guests may be given; 0 turns the check off.
                              The default is 100.
                            format: int64
                            type: integer
                        type: object
                    required:
                    - dnsServers
                    type: object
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
        description: The template for the ProxmoxClusters of a ClusterClass.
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
                description: What each ProxmoxCluster starts as.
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
                    description: The spec of each ProxmoxCluster.
                    properties:
                      allowedNodes:
                        description: The hosts that machines may be placed on. By default these are the hosts that hold the
                          template. With a `hostSelector` or a `failureDomainKey`, the default is every host.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: set
                      controlPlaneEndpoint:
                        description: The address of the cluster's API server. capmox-py does not serve it, so something such
                          as kube-vip must answer there.
                        minProperties: 1
                        properties:
                          host:
                            description: An IP address or DNS name. If you choose an address, it must lie outside the cluster's
                              address pools.
                            maxLength: 512
                            minLength: 1
                            type: string
                          port:
                            description: The TCP port. It is required.
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                        type: object
                        x-kubernetes-validations:
                        - message: needs a port from 1 to 65535
                          rule: self.port > 0 && self.port < 65536
                      controlPlaneEndpointFrom:
                        description: Lets the controller claim an address from a pool and write it to `controlPlaneEndpoint`.
                          It has no effect if the cluster already has an endpoint.
                        properties:
                          poolRef:
                            description: The pool to claim the address from. By default it is the pool of `ipv4Config`, or
                              else that of `ipv6Config`.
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
                            x-kubernetes-validations:
                            - fieldPath: .apiGroup
                              message: is required
                              rule: has(self.apiGroup) && self.apiGroup != ''
                          port:
                            default: 6443
                            description: The endpoint's TCP port.
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                        type: object
                      credentialsRef:
                        description: The Secret with this cluster's Proxmox credentials. By default the controller uses its
                          own.
                        properties:
                          name:
                            description: The Secret's name. The Secret needs the key `url`, and either `token` and `secret`
                              or `user` and `password`. It may also have `root_ca` and `insecure`.
                            type: string
                          namespace:
                            description: The Secret's namespace. By default it is the cluster's. To use another, start the
                              controller with `--allow-cross-namespace-credentials`.
                            type: string
                        type: object
                        x-kubernetes-map-type: atomic
                      dnsServers:
                        description: The default name servers. A zone or a NIC can name its own.
                        items:
                          type: string
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: set
                      externalManagedControlPlane:
                        default: false
                        description: Set this if the control-plane provider fills in the endpoint, as a hosted control plane
                          does.
                        type: boolean
                      failureDomainKey:
                        description: A label of the ProxmoxHosts, such as `topology.kubernetes.io/zone`. Each of its values
                          becomes one of the cluster's failure domains.
                        maxLength: 317
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9]$
                        type: string
                      ipv4Config:
                        description: The default IPv4 pool. A cluster on DHCP needs none.
                        properties:
                          addresses:
                            description: Single addresses, ranges (`192.0.2.10-192.0.2.20`) and CIDRs.
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: set
                          gateway:
                            description: The gateway of the default route.
                            minLength: 1
                            type: string
                          metric:
                            default: 100
                            description: The metric of the default route. If a machine has several default routes, the lowest
                              metric wins.
                            format: int32
                            minimum: 0
                            type: integer
                          prefix:
                            description: The subnet's prefix length.
                            format: int32
                            maximum: 128
                            minimum: 1
                            type: integer
                        required:
                        - addresses
                        - gateway
                        - prefix
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .addresses
                          message: must not be empty
                          rule: self.addresses.size() > 0
                      ipv6Config:
                        description: The default IPv6 pool.
                        properties:
                          addresses:
                            description: Single addresses, ranges (`192.0.2.10-192.0.2.20`) and CIDRs.
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: set
                          gateway:
                            description: The gateway of the default route.
                            minLength: 1
                            type: string
                          metric:
                            default: 100
                            description: The metric of the default route. If a machine has several default routes, the lowest
                              metric wins.
                            format: int32
                            minimum: 0
                            type: integer
                          prefix:
                            description: The subnet's prefix length.
                            format: int32
                            maximum: 128
                            minimum: 1
                            type: integer
                        required:
                        - addresses
                        - gateway
                        - prefix
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .addresses
                          message: must not be empty
                          rule: self.addresses.size() > 0
                      limitRange:
                        description: The smallest, largest and default size of a machine. A machine outside the bounds gets
                          no VM, and reports `OutsideLimitRange`.
                        properties:
                          default:
                            description: The size of a machine whose spec gives none. It replaces the template's size. `cpu`
                              is rounded up to whole cores.
                            properties:
                              cpu:
                                anyOf:
                                - type: integer
                                - type: string
                                description: CPUs, such as `2`, `"1.5"` or `500m`.
                                maxLength: 16
                                minimum: 0
                                pattern: ^([0-9]{1,9}m?|[0-9]{0,9}\.[0-9]{1,3})$
                                x-kubernetes-int-or-string: true
                              memoryMiB:
                                description: Memory in MiB.
                                format: int32
                                minimum: 0
                                type: integer
                            type: object
                            x-kubernetes-validations:
                            - fieldPath: .memoryMiB
                              message: must be above 0
                              rule: '!has(self.memoryMiB) || self.memoryMiB > 0'
                            - fieldPath: .cpu
                              message: must be above 0
                              rule: '!has(self.cpu) || quantity(string(self.cpu)).isGreaterThan(quantity(''0''))'
                          max:
                            description: The largest size that a machine may have.
                            properties:
                              cpu:
                                anyOf:
                                - type: integer
                                - type: string
                                description: CPUs, such as `2`, `"1.5"` or `500m`.
                                maxLength: 16
                                minimum: 0
                                pattern: ^([0-9]{1,9}m?|[0-9]{0,9}\.[0-9]{1,3})$
                                x-kubernetes-int-or-string: true
                              memoryMiB:
                                description: Memory in MiB.
                                format: int32
                                minimum: 0
                                type: integer
                            type: object
                            x-kubernetes-validations:
                            - fieldPath: .memoryMiB
                              message: must be above 0
                              rule: '!has(self.memoryMiB) || self.memoryMiB > 0'
                            - fieldPath: .cpu
                              message: must be above 0
                              rule: '!has(self.cpu) || quantity(string(self.cpu)).isGreaterThan(quantity(''0''))'
                          min:
                            description: The smallest size that a machine may have. `resourceOverride` never lowers a charge
                              below it.
                            properties:
                              cpu:
                                anyOf:
                                - type: integer
                                - type: string
                                description: CPUs, such as `2`, `"1.5"` or `500m`.
                                maxLength: 16
                                minimum: 0
                                pattern: ^([0-9]{1,9}m?|[0-9]{0,9}\.[0-9]{1,3})$
                                x-kubernetes-int-or-string: true
                              memoryMiB:
                                description: Memory in MiB.
                                format: int32
                                minimum: 0
                                type: integer
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .min.memoryMiB
                          message: must not be above max.memoryMiB
                          rule: '!has(self.min) || !has(self.min.memoryMiB) || !has(self.max) || !has(self.max.memoryMiB)
                            || self.min.memoryMiB <= self.max.memoryMiB'
                        - fieldPath: .min.cpu
                          message: must not be above max.cpu
                          rule: '!has(self.min) || !has(self.min.cpu) || !has(self.max) || !has(self.max.cpu) || !quantity(string(self.min.cpu)).isGreaterThan(quantity(string(self.max.cpu)))'
                        - fieldPath: .min.memoryMiB
                          message: must not be above default.memoryMiB
                          rule: '!has(self.min) || !has(self.min.memoryMiB) || !has(self.default) || !has(self.default.memoryMiB)
                            || self.min.memoryMiB <= self.default.memoryMiB'
                        - fieldPath: .min.cpu
                          message: must not be above default.cpu
                          rule: '!has(self.min) || !has(self.min.cpu) || !has(self.default) || !has(self.default.cpu) || !quantity(string(self.min.cpu)).isGreaterThan(quantity(string(self.default.cpu)))'
                        - fieldPath: .default.memoryMiB
                          message: must not be above max.memoryMiB
                          rule: '!has(self.default) || !has(self.default.memoryMiB) || !has(self.max) || !has(self.max.memoryMiB)
                            || self.default.memoryMiB <= self.max.memoryMiB'
                        - fieldPath: .default.cpu
                          message: must not be above max.cpu
                          rule: '!has(self.default) || !has(self.default.cpu) || !has(self.max) || !has(self.max.cpu) || !quantity(string(self.default.cpu)).isGreaterThan(quantity(string(self.max.cpu)))'
                      lostHostTimeoutSeconds:
                        description: How long a host may be offline before it counts as lost. Cluster API then replaces this
                          cluster's machines on it. By default a host is lost only if it also has the taint `node.kubernetes.io/out-of-service`.
                        format: int32
                        maximum: 2147483647
                        minimum: 1
                        type: integer
                      resourceOverride:
                        description: Overcommits hosts, by charging each machine less than its full size.
                        properties:
                          cpuRequestToLimitPercent:
                            default: 0
                            description: The percentage of a VM's CPU limit that is charged to its host. That amount also
                              sets the VM's `cpuunits`, at 100 for each core. 0 charges the whole limit.
                            format: int32
                            maximum: 100
                            minimum: 0
                            type: integer
                          limitCPUToMemoryPercent:
                            default: 0
                            description: Sets a VM's CPUs from its memory, in place of the machine's own. 100 gives one core
                              for each GiB. 0 leaves the CPUs as they are.
                            format: int32
                            minimum: 0
                            type: integer
                          memoryRequestToLimitPercent:
                            default: 0
                            description: The percentage of a VM's memory that is charged to its host. That amount also becomes
                              the VM's `balloon`, which Proxmox can shrink it to. 0 charges all the memory.
                            format: int32
                            maximum: 100
                            minimum: 0
                            type: integer
                        type: object
                      schedulerHints:
                        description: How the controller chooses a host for each machine.
                        properties:
                          countStoppedGuests:
                            description: Whether stopped guests are charged to their host. The default is true. The VMs of
                              ProxmoxMachines are always charged.
                            type: boolean
                          cpuAdjustment:
                            description: The percentage of a host's threads that its guests may be charged. For example, 400
                              allows four vCPUs for each thread. The default is 0, which turns the check off.
                            format: int64
                            minimum: 0
                            type: integer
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
                          maxMemoryUsePercent:
                            description: The percentage of a host's memory that may really be in use. The controller refuses
                              a host that its new machines would take past this. The default is 0, which turns the check off.
                            format: int32
                            maximum: 100
                            minimum: 0
                            type: integer
                          memoryAdjustment:
                            description: The percentage of a host's memory that its guests may be charged. The default is
                              100. For example, 95 keeps some memory free, and 300 overcommits. 0 turns the check off.
                            format: int64
                            minimum: 0
                            type: integer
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
                          strategy:
                            description: '`LeastAllocated`, the default, prefers the emptiest host. `MostAllocated` prefers
                              the fullest host on which the machine fits.'
                            enum:
                            - LeastAllocated
                            - MostAllocated
                            type: string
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
                      zoneConfig:
                        description: Zones that have their own address pools and name servers.
                        items:
                          description: The address pools of one zone.
                          properties:
                            dnsServers:
                              description: The name servers for the zone's machines, in place of the cluster's.
                              items:
                                type: string
                              minItems: 1
                              type: array
                              x-kubernetes-list-type: set
                            ipv4Config:
                              description: The zone's IPv4 pool.
                              properties:
                                addresses:
                                  description: Single addresses, ranges (`192.0.2.10-192.0.2.20`) and CIDRs.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: set
                                gateway:
                                  description: The gateway of the default route.
                                  minLength: 1
                                  type: string
                                metric:
                                  default: 100
                                  description: The metric of the default route. If a machine has several default routes, the
                                    lowest metric wins.
                                  format: int32
                                  minimum: 0
                                  type: integer
                                prefix:
                                  description: The subnet's prefix length.
                                  format: int32
                                  maximum: 128
                                  minimum: 1
                                  type: integer
                              required:
                              - addresses
                              - gateway
                              - prefix
                              type: object
                              x-kubernetes-validations:
                              - fieldPath: .addresses
                                message: must not be empty
                                rule: self.addresses.size() > 0
                            ipv6Config:
                              description: The zone's IPv6 pool.
                              properties:
                                addresses:
                                  description: Single addresses, ranges (`192.0.2.10-192.0.2.20`) and CIDRs.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: set
                                gateway:
                                  description: The gateway of the default route.
                                  minLength: 1
                                  type: string
                                metric:
                                  default: 100
                                  description: The metric of the default route. If a machine has several default routes, the
                                    lowest metric wins.
                                  format: int32
                                  minimum: 0
                                  type: integer
                                prefix:
                                  description: The subnet's prefix length.
                                  format: int32
                                  maximum: 128
                                  minimum: 1
                                  type: integer
                              required:
                              - addresses
                              - gateway
                              - prefix
                              type: object
                              x-kubernetes-validations:
                              - fieldPath: .addresses
                                message: must not be empty
                                rule: self.addresses.size() > 0
                            zone:
                              description: The zone's name. A machine is in this zone if its `network.zone` names it. Without
                                `network.zone`, its failure domain can name it.
                              pattern: ^[a-z0-9A-Z](?:[a-z0-9A-Z-_.]{0,61}[a-z0-9A-Z])?$
                              type: string
                          required:
                          - zone
                          - dnsServers
                          type: object
                        type: array
                        x-kubernetes-list-map-keys:
                        - zone
                        x-kubernetes-list-type: map
                    required:
                    - dnsServers
                    type: object
                required:
                - spec
                type: object
            required:
            - template
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
