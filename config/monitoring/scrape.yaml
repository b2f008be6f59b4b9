# Prometheus takes the label `job` from this Service's name.
apiVersion: v1
kind: Service
metadata: {name: capmox-py-metrics}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: capmox-py}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: capmox-py}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: capmox-py, app.kubernetes.io/component: monitoring}
  endpoints:
    - port: metrics
      interval: 30s
      honorLabels: true  # or the pod's `namespace` would replace that of a preempted machine
