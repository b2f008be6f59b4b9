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
        description: Limits the machines of some namespaces. It is cluster-scoped, so a team cannot edit its own quota.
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
                description: The most that the VMs of these namespaces may have together. The keys are `memory`, `cpu` (vCPUs),
                  `machines`, `storage` (the sum of the disks' sizes) and `pci/<mapping>`. Each VM counts at its full size,
                  even with a `resourceOverride`.
                maxProperties: 64
                type: object
                x-kubernetes-validations:
                - message: may have only memory, cpu, machines, storage and pci/<mapping>
                  rule: self.all(name, name.matches('^(memory|cpu|machines|storage|pci/[A-Za-z][-A-Za-z0-9_]*)$'))
              maxCPUAdjustment:
                description: The highest `cpuAdjustment` that applies to these machines, whether a cluster or a ProxmoxHost
                  sets it. It also replaces an adjustment of 0, which is the default.
                format: int64
                minimum: 1
                type: integer
              maxMemoryAdjustment:
                description: The highest `memoryAdjustment` that applies to these machines, whether a cluster or a ProxmoxHost
                  sets it. It also replaces an adjustment of 0, which would turn the check off.
                format: int64
                minimum: 1
                type: integer
              maxPriority:
                description: The highest priority that these machines get. A higher one is lowered to this.
                format: int32
                type: integer
              minRequestPercent:
                description: The lowest `memoryRequestToLimitPercent` and `cpuRequestToLimitPercent` that apply to these machines.
                  A percentage of 0 stays, because it charges the full size.
                format: int32
                maximum: 100
                minimum: 0
                type: integer
              namespaces:
                description: The namespaces that share the quota. `*` stands for every namespace that no other quota names.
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
                description: Makes every worker in these namespaces preemptible.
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
              used:
                additionalProperties:
                  type: string
                description: What the machines of the quota's namespaces use, by resource.
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
