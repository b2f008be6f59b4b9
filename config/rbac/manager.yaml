apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: capmox-py-manager}
rules:
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources:
      - proxmoxclusters
      - proxmoxclustertemplates
      - proxmoxhosts
      - proxmoxmachines
      - proxmoxmachinetemplates
      - proxmoxquotas
    verbs: [get, list, watch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources:
      - proxmoxclusters
      - proxmoxclusters/status
      - proxmoxhosts/status
      - proxmoxleftovers/status
      - proxmoxmachines
      - proxmoxmachines/status
      - proxmoxmachinetemplates/status
      - proxmoxquotas/status
    verbs: [patch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [proxmoxleftovers]
    verbs: [get, list, watch, create, patch, delete]
  # To name these as owners, with blockOwnerDeletion, of pools, claims and leftovers.
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [proxmoxclusters/finalizers, proxmoxleftovers/finalizers, proxmoxmachines/finalizers]
    verbs: [update]

  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machines]
    verbs: [get, list, watch]
  # To label a Machine with its host, to ask for its replacement, and to see whether anything would answer that.
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [patch]
  # To preempt a Machine whose owner, or a ProxmoxQuota, has made it preemptible.
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [delete]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinehealthchecks]
    verbs: [list]
  # To see which template a group's next machine would be made from. Each control-plane provider has a kind of its own.
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machinesets]
    verbs: [get]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: ["*"]
    verbs: [get]

  # After a restore, claims and pools get their owners back. That takes patch and delete, as for Secrets below.
  - apiGroups: [ipam.cluster.x-k8s.io]
    resources: [ipaddressclaims]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [ipam.cluster.x-k8s.io]
    resources: [ipaddresses]
    verbs: [get, list, watch]
  - apiGroups: [ipam.cluster.x-k8s.io]
    resources: [inclusterippools]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [ipam.cluster.x-k8s.io]
    resources: [globalinclusterippools]
    verbs: [get]

  # Secrets are read by name and never listed. A cluster's credentials get a finalizer and an owner. None is ever
  # deleted, but the admission plugin OwnerReferencesPermissionEnforcement asks that of whoever changes an owner.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # To stand back while CAPMOX is running, in whichever namespace.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [controller-leader-elect-capmox]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: capmox-py-manager}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: capmox-py-manager}
subjects:
  - {kind: ServiceAccount, name: capmox-py-manager, namespace: capmox-py-system}
