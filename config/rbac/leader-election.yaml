apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: capmox-py-leader-election, namespace: capmox-py-system}
rules:
  # RBAC cannot limit a create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [capmox-py-leader]
    verbs: [get, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: capmox-py-leader-election, namespace: capmox-py-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: capmox-py-leader-election}
subjects:
  - {kind: ServiceAccount, name: capmox-py-manager, namespace: capmox-py-system}
