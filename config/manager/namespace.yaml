apiVersion: v1
kind: Namespace
metadata:
  name: capmox-py-system
  labels: {pod-security.kubernetes.io/enforce: restricted}
