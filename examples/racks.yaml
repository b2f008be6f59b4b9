# Puts the four hosts of `capmox-py lab` into three racks.
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxHost
metadata: {name: pve1, labels: {rack: a}}
spec: {}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxHost
metadata: {name: pve2, labels: {rack: b}}
spec: {}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxHost
metadata: {name: pve3, labels: {rack: c}}
spec: {}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxHost
metadata: {name: pve4, labels: {rack: c}}
spec: {}
