# hack/generate writes this file.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    clusterctl.cluster.x-k8s.io/move: ''
  name: proxmoxhosts.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    - proxmox
    kind: ProxmoxHost
    listKind: ProxmoxHostList
    plural: proxmoxhosts
    singular: proxmoxhost
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.machines
      name: Machines
      type: integer
    - jsonPath: .status.capacity.memoryMiB
      name: Memory_MiB
      type: integer
    - jsonPath: .status.charged.memoryMiB
      name: Charged_MiB
      type: integer
    - jsonPath: .status.charged.memoryPercent
      name: Charged_%
      type: integer
    - jsonPath: .status.capacity.threads
      name: Threads
      type: integer
    - jsonPath: .status.charged.cpu
      name: Charged_CPU
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.capacity.numaNodes
      name: NUMA_Nodes
      priority: 1
      type: integer
    - jsonPath: .status.datacenter
      name: Datacenter
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: Gives one Proxmox host labels, taints, limits or a NUMA topology. A host needs no such object to be used.
          A `hostSelector` matches this object's labels.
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
            description: Settings for the host.
            properties:
              cpuAdjustment:
                description: Replaces every cluster's `cpuAdjustment` on this host.
                format: int64
                minimum: 0
                type: integer
              datacenter:
                description: The name of the host's Proxmox cluster. Set it if two Proxmox clusters have a host of this name.
                  By default the object applies to any of them.
                minLength: 1
                type: string
              maxMemoryUsePercent:
                description: Replaces every cluster's `maxMemoryUsePercent` on this host.
                format: int32
                maximum: 100
                minimum: 0
                type: integer
              memoryAdjustment:
                description: Replaces every cluster's `memoryAdjustment` on this host.
                format: int64
                minimum: 0
                type: integer
              node:
                description: The host's name in Proxmox. By default it is this object's name.
                minLength: 1
                type: string
              numaNodes:
                description: The host's NUMA nodes, as `capmox-py discover` prints them. By default each socket counts as
                  one NUMA node, with an equal share of the memory.
                items:
                  description: One NUMA node of a host.
                  properties:
                    cpus:
                      description: Its CPU threads, such as `0-15,32-47`. Write `""` if it has only memory.
                      maxLength: 1024
                      pattern: ^([0-9]{1,4}(-[0-9]{1,4})?(,[0-9]{1,4}(-[0-9]{1,4})?)*)?$
                      type: string
                    distances:
                      description: Its distance to each NUMA node of the host, in the order of their IDs. Include the distance
                        to itself.
                      items:
                        format: int32
                        minimum: 0
                        type: integer
                      maxItems: 32
                      type: array
                    id:
                      description: Its number, as `numactl --hardware` shows it.
                      format: int32
                      minimum: 0
                      type: integer
                    memoryMiB:
                      description: Its memory in MiB.
                      format: int64
                      minimum: 0
                      type: integer
                  required:
                  - id
                  - cpus
                  - memoryMiB
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - id
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: the cpus of two NUMA nodes overlap
                  rule: self.all(a, self.all(b, a.id == b.id || a.cpus == '' || b.cpus == '' || int(a.cpus.find('[0-9]+'))
                    < int(b.cpus.find('[0-9]+')) || int(a.cpus.find('[0-9]+')) > int(b.cpus.find('[^,]+').find('[0-9]+$'))))
              reservedMemoryMiB:
                description: The memory in MiB to keep for the host itself, ZFS or Ceph. `memoryAdjustment` applies to the
                  rest.
                format: int64
                minimum: 0
                type: integer
              taints:
                description: Keeps machines off this host, unless they tolerate these taints.
                items:
                  description: Keeps machines off a host, unless they have a matching toleration.
                  properties:
                    effect:
                      description: '`NoSchedule` refuses new machines. `PreferNoSchedule` makes them prefer other hosts. `NoExecute`
                        refuses new machines, and evicts those that are on the host.'
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      description: The taint's name.
                      maxLength: 317
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9]$
                      type: string
                    value:
                      description: A value for tolerations to compare.
                      maxLength: 63
                      pattern: ^(([A-Za-z0-9][-A-Za-z0-9_.]{0,61})?[A-Za-z0-9])?$
                      type: string
                  required:
                  - key
                  - effect
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - key
                - effect
                x-kubernetes-list-type: map
              unschedulable:
                default: false
                description: Keeps new machines off this host. The machines that are on it stay.
                type: boolean
            type: object
          status:
            description: What the controller has seen.
            properties:
              capacity:
                description: The host's physical size.
                properties:
                  memoryMiB:
                    description: Its memory in MiB.
                    format: int64
                    type: integer
                  numaNodes:
                    description: How many NUMA nodes it has.
                    format: int32
                    type: integer
                  threads:
                    description: Its CPU threads.
                    format: int32
                    type: integer
                type: object
              charged:
                description: What the host's guests are charged.
                properties:
                  cpu:
                    description: Their CPU, such as `12` or `1500m`.
                    type: string
                  memoryMiB:
                    description: Their memory in MiB.
                    format: int64
                    type: integer
                  memoryPercent:
                    description: Their memory as a percentage of the host's.
                    format: int64
                    type: integer
                type: object
              conditions:
                description: The host's state, with reasons.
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
              datacenter:
                description: The Proxmox cluster in which the controller found the host.
                type: string
              machines:
                description: How many ProxmoxMachines are on the host.
                format: int32
                type: integer
              state:
                description: '`online`, `unschedulable`, `maintenance`, `offline`, `unresponsive` or `unknown`. Only an `online`
                  host takes new machines.'
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
