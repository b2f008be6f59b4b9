apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: capmox-py-selfsigned-issuer, namespace: capmox-py-system}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: capmox-py-serving-cert, namespace: capmox-py-system}
spec:
  dnsNames:
    - capmox-py-webhook-service.capmox-py-system.svc
    - capmox-py-webhook-service.capmox-py-system.svc.cluster.local
  issuerRef: {kind: Issuer, name: capmox-py-selfsigned-issuer}
  secretName: capmox-py-webhook-service-cert
  subject:
    organizations: [capmox-py]
