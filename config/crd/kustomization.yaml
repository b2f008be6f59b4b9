# hack/generate writes this file.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- proxmoxclusters.yaml
- proxmoxclustertemplates.yaml
- proxmoxmachines.yaml
- proxmoxmachinetemplates.yaml
- proxmoxhosts.yaml
- proxmoxquotas.yaml
- proxmoxleftovers.yaml
