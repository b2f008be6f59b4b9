# A cluster with a Proxmox login of its own, whose control plane is spread over racks.
apiVersion: v1
kind: Secret
metadata: {name: sample-proxmox}
stringData:
  url: https://pve1.example.com:8006,https://pve2.example.com:8006
  token: capmox@pve!sample
  secret: replace-me
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxCluster
metadata: {name: sample}
spec:
  credentialsRef: {name: sample-proxmox}
  controlPlaneEndpoint: {host: 192.0.2.10, port: 6443}
  ipv4Config: {addresses: [192.0.2.20-192.0.2.99], prefix: 24, gateway: 192.0.2.1}
  dnsServers: [192.0.2.1]
  failureDomainKey: topology.kubernetes.io/zone
  schedulerHints: {memoryAdjustment: 95}
