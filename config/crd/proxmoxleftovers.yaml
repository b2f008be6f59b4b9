# hack/generate writes this file.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/v1beta1: v1alpha2
    cluster.x-k8s.io/v1beta2: v1alpha2
  name: proxmoxleftovers.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    - proxmox
    kind: ProxmoxLeftover
    listKind: ProxmoxLeftoverList
    plural: proxmoxleftovers
    singular: proxmoxleftover
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.cluster\.x-k8s\.io/cluster-name
      name: Cluster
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
    - jsonPath: .status.addresses[0]
      name: Address
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.providerID
      name: Provider_ID
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: The VM of a machine that was deleted while its host was lost. The object goes when the controller has
          destroyed that VM.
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
            description: The VM.
            properties:
              abandon:
                default: false
                description: Set this to give the VM up. The controller then releases the VM's addresses and deletes this
                  object. The VM and its ISO stay in Proxmox.
                type: boolean
              addressClaims:
                description: The IPAddressClaims that this object keeps until the VM is gone.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              providerID:
                description: 'The provider ID that the machine had: `proxmox://` and the VM''s SMBIOS UUID.'
                type: string
              virtualMachineID:
                description: The VM's VMID.
                format: int64
                type: integer
            type: object
          status:
            description: What the controller has seen.
            properties:
              addresses:
                description: The addresses that the VM has when it runs.
                items:
                  type: string
                type: array
              conditions:
                description: What the leftover waits for.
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
              proxmoxNode:
                description: The host that the VM was last listed on.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
