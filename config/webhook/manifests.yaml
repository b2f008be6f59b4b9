# hack/generate writes this file.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  annotations:
    cert-manager.io/inject-ca-from: capmox-py-system/capmox-py-serving-cert
  name: capmox-py-validating-webhook-configuration
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: capmox-py-webhook-service
      namespace: capmox-py-system
      path: /validate-infrastructure-cluster-x-k8s-io-v1alpha2-proxmoxcluster
  failurePolicy: Fail
  matchConditions:
  - expression: oldObject == null || object.metadata.generation != oldObject.metadata.generation
    name: spec-changes
  matchPolicy: Equivalent
  name: validation.proxmoxcluster.infrastructure.cluster.x-k8s.io
  rules:
  - apiGroups:
    - infrastructure.cluster.x-k8s.io
    apiVersions:
    - v1alpha2
    operations:
    - CREATE
    - UPDATE
    resources:
    - proxmoxclusters
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: capmox-py-webhook-service
      namespace: capmox-py-system
      path: /validate-infrastructure-cluster-x-k8s-io-v1alpha2-proxmoxclustertemplate
  failurePolicy: Fail
  matchConditions:
  - expression: oldObject == null || object.metadata.generation != oldObject.metadata.generation
    name: spec-changes
  matchPolicy: Equivalent
  name: validation.proxmoxclustertemplate.infrastructure.cluster.x-k8s.io
  rules:
  - apiGroups:
    - infrastructure.cluster.x-k8s.io
    apiVersions:
    - v1alpha2
    operations:
    - CREATE
    - UPDATE
    resources:
    - proxmoxclustertemplates
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: capmox-py-webhook-service
      namespace: capmox-py-system
      path: /validate-infrastructure-cluster-x-k8s-io-v1alpha2-proxmoxmachine
  failurePolicy: Fail
  matchConditions:
  - expression: oldObject == null || object.metadata.generation != oldObject.metadata.generation
    name: spec-changes
  matchPolicy: Equivalent
  name: validation.proxmoxmachine.infrastructure.cluster.x-k8s.io
  rules:
  - apiGroups:
    - infrastructure.cluster.x-k8s.io
    apiVersions:
    - v1alpha2
    operations:
    - CREATE
    - UPDATE
    resources:
    - proxmoxmachines
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: capmox-py-webhook-service
      namespace: capmox-py-system
      path: /validate-infrastructure-cluster-x-k8s-io-v1alpha2-proxmoxmachinetemplate
  failurePolicy: Fail
  matchConditions:
  - expression: oldObject == null || object.metadata.generation != oldObject.metadata.generation
    name: spec-changes
  matchPolicy: Equivalent
  name: validation.proxmoxmachinetemplate.infrastructure.cluster.x-k8s.io
  rules:
  - apiGroups:
    - infrastructure.cluster.x-k8s.io
    apiVersions:
    - v1alpha2
    operations:
    - CREATE
    - UPDATE
    resources:
    - proxmoxmachinetemplates
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: capmox-py-webhook-service
      namespace: capmox-py-system
      path: /validate-infrastructure-cluster-x-k8s-io-v1alpha2-proxmoxhost
  failurePolicy: Fail
  matchConditions:
  - expression: oldObject == null || object.metadata.generation != oldObject.metadata.generation
    name: spec-changes
  matchPolicy: Equivalent
  name: validation.proxmoxhost.infrastructure.cluster.x-k8s.io
  rules:
  - apiGroups:
    - infrastructure.cluster.x-k8s.io
    apiVersions:
    - v1alpha2
    operations:
    - CREATE
    - UPDATE
    resources:
    - proxmoxhosts
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: capmox-py-webhook-service
      namespace: capmox-py-system
      path: /validate-infrastructure-cluster-x-k8s-io-v1alpha2-proxmoxquota
  failurePolicy: Fail
  matchConditions:
  - expression: oldObject == null || object.metadata.generation != oldObject.metadata.generation
    name: spec-changes
  matchPolicy: Equivalent
  name: validation.proxmoxquota.infrastructure.cluster.x-k8s.io
  rules:
  - apiGroups:
    - infrastructure.cluster.x-k8s.io
    apiVersions:
    - v1alpha2
    operations:
    - CREATE
    - UPDATE
    resources:
    - proxmoxquotas
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: capmox-py-webhook-service
      namespace: capmox-py-system
      path: /validate-infrastructure-cluster-x-k8s-io-v1alpha2-proxmoxleftover
  failurePolicy: Fail
  matchConditions:
  - expression: oldObject == null || object.metadata.generation != oldObject.metadata.generation
    name: spec-changes
  matchPolicy: Equivalent
  name: validation.proxmoxleftover.infrastructure.cluster.x-k8s.io
  rules:
  - apiGroups:
    - infrastructure.cluster.x-k8s.io
    apiVersions:
    - v1alpha2
    operations:
    - CREATE
    - UPDATE
    resources:
    - proxmoxleftovers
  sideEffects: None
