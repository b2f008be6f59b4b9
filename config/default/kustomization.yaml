# The whole provider, without clusterctl's variables. Every file carries its full names, so there is no namePrefix.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: capmox-py-system
labels:
  - pairs: {cluster.x-k8s.io/provider: infrastructure-proxmox-py}
resources: [../crd, ../rbac, ../manager, ../webhook, ../certmanager]
