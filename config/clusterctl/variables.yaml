# Carries clusterctl's variables to the init container, which moves those that are set to where upgrades leave them.
#
# Appended to the components as it is, because kustomize would drop the quoting. clusterctl fills in variables before
# it parses, and only a block scalar keeps any password intact. It takes a variable with an empty default for a
# required one, so the default is a blank, which a block scalar reads as nothing.
apiVersion: v1
kind: Secret
metadata:
  name: capmox-py-clusterctl-variables
  namespace: capmox-py-system
  labels: {cluster.x-k8s.io/provider: infrastructure-proxmox-py}
stringData:
  url: |-
    ${PROXMOX_URL:= }
  token: |-
    ${PROXMOX_TOKEN:= }
  secret: |-
    ${PROXMOX_SECRET:= }
  user: |-
    ${PROXMOX_USER:= }
  password: |-
    ${PROXMOX_PASSWORD:= }
  insecure: |-
    ${PROXMOX_INSECURE:= }
  CAPMOX_PY_LOG_LEVEL: |-
    ${CAPMOX_PY_LOG_LEVEL:= }
  CAPMOX_PY_ALLOW_CROSS_NAMESPACE_CREDENTIALS: |-
    ${CAPMOX_PY_ALLOW_CROSS_NAMESPACE_CREDENTIALS:= }
data:
  root_ca: ${PROXMOX_CA_B64:=""}
