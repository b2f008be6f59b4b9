apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: capmox-py-keep-settings, namespace: capmox-py-system}
rules:
  # RBAC cannot limit a create to one name.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets, configmaps]
    resourceNames: [capmox-py-clusterctl-variables, capmox-py-manager-credentials, capmox-py-manager-settings]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: capmox-py-keep-settings, namespace: capmox-py-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: capmox-py-keep-settings}
subjects:
  - {kind: ServiceAccount, name: capmox-py-manager, namespace: capmox-py-system}
