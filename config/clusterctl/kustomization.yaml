# The default tree, with what clusterctl's variables need.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs: {cluster.x-k8s.io/provider: infrastructure-proxmox-py}
resources: [../default, rbac.yaml]
patches:
  - path: keep-settings.yaml
  - target: {kind: Deployment, name: capmox-py-controller-manager}
    path: scheduling.yaml
