# hack/generate writes this file.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    clusterctl.cluster.x-k8s.io/move: ''
  name: proxmoxquotas.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    - proxmox
    kind: ProxmoxQuota
    listKind: ProxmoxQuotaList
    plural: proxmoxquotas
    singular: proxmoxquota
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.used.machines
      name: Machines
      type: string
    - jsonPath: .spec.hard.machines
      name: Max_Machines
      type: string
    - jsonPath: .status.used.memory
      name: Memory
      type: string
    - jsonPath: .spec.hard.memory
      name: Max_Memory
      type: string
    - jsonPath: .status.used.cpu
      name: CPU
      type: string
    - jsonPath: .spec.hard.cpu
      name: Max_CPU
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.used.storage
      name: Storage
      priority: 1
      type: string
    - jsonPath: .spec.hard.storage
      name: Max_Storage
      priority: 1
      type: string
    - jsonPath: .spec.namespaces
      name: Namespaces
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: Limits what the machines of some namespaces may have and ask for. It is cluster-scoped, for an admin
          to write.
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
            description: The namespaces and their limits.
            properties:
              hard:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  maxLength: 32
                  minimum: 0
                  pattern: ^([0-9]{1,19}(?:\.[0-9]{1,3})?)(m|k|M|G|T|P|E|Ki|Mi|Gi|Ti|Pi|Ei)?$
                  x-kubernetes-int-or-string: true
                description: 'The most that their VMs may have, at full size: `memory`, `cpu` (vCPUs), `machines`, `storage`
                  (the sum of the disks'' sizes) and `pci/<mapping>`.'
                maxProperties: 64
                type: object
                x-kubernetes-validations:
                - message: may have only memory, cpu, machines, storage and pci/<mapping>
                  rule: self.all(name, name.matches('^(memory|cpu|machines|storage|pci/[A-Za-z][-A-Za-z0-9_]*)$'))
              maxCPUAdjustment:
                description: Caps `cpuAdjustment` in the same way.
                format: int64
                minimum: 1
                type: integer
              maxMemoryAdjustment:
                description: Caps the `memoryAdjustment` of their clusters, and that of a host. An adjustment of 0 is above
                  every cap.
                format: int64
                minimum: 1
                type: integer
              maxPriority:
                description: Caps the priority of their machines.
                format: int32
                type: integer
              minRequestPercent:
                description: Raises the two request percentages of their clusters' `resourceOverride` to this.
                format: int32
                maximum: 100
                minimum: 0
                type: integer
              namespaces:
                description: The namespaces that share the quota. `*` is every namespace that no other quota names.
                items:
                  maxLength: 63
                  pattern: ^(\*|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                  type: string
                maxItems: 1024
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              preemptible:
                default: false
                description: Makes all their workers preemptible.
                type: boolean
            required:
            - namespaces
            type: object
          status:
            description: What the controller has counted.
            properties:
              conditions:
                description: Whether the quota applies to all the namespaces that it names.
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
              used:
                additionalProperties:
                  type: string
                description: What the machines of its namespaces have, by resource.
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
