# Optional, and no part of a release: `kubectl apply -k config/monitoring`. It needs the Prometheus Operator's CRDs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: capmox-py-system
labels:
  - pairs:
      app.kubernetes.io/name: capmox-py
      app.kubernetes.io/component: monitoring
      release: kube-prometheus-stack  # that chart's Prometheus takes only what has the name of its Helm release
resources: [scrape.yaml, alerts.yaml]
configMapGenerator:
  - name: capmox-py-dashboard
    files: [capmox-py.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}  # Grafana's sidecar loads the ConfigMaps that have this label
