apiVersion: v1
kind: ServiceAccount
metadata: {name: capmox-py-manager, namespace: capmox-py-system}
