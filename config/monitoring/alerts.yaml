# Each rule drops the labels of the pod and of the reason, so that a new leader or a new reason is not a new alert.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {name: capmox-py}
spec:
  groups:
    - name: capmox-py
      rules:
        - alert: CapmoxPyControllerDown
          expr: absent(up{job="capmox-py-metrics"} == 1)
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: No replica of the controller answers Prometheus, so its other alerts cannot fire.
            runbook: docs/monitoring.md#capmoxpycontrollerdown
        - alert: CapmoxPyMachineWaiting
          # The flavors' MachineHealthChecks replace a machine after 30 minutes, so this has to come sooner.
          expr: max by (cluster, machine) (capmox_py_machine_pending_seconds) > 20 * 60
          for: 2m
          labels: {severity: warning}
          annotations:
            summary: The machine {{ $labels.machine }} is not provisioned after {{ $value | humanizeDuration }}.
            runbook: docs/monitoring.md#capmoxpymachinewaiting
        - alert: CapmoxPyDatacenterUnreachable
          expr: max by (cluster) (capmox_py_proxmox_up) == 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: The controller cannot use the Proxmox of the cluster {{ $labels.cluster }}.
            runbook: docs/monitoring.md#capmoxpydatacenterunreachable
        - alert: CapmoxPyQuotaNearlyUsed
          # A limit of 0 forbids a resource, and is nothing to run out of.
          expr: max by (quota, resource) (capmox_py_quota_used / (capmox_py_quota_hard > 0)) >= 0.9
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The quota {{ $labels.quota }} has used {{ $value | humanizePercentage }} of its {{ $labels.resource }}.
            runbook: docs/monitoring.md#capmoxpyquotanearlyused
        - alert: CapmoxPyControlPlaneOnOneHost
          expr: max by (cluster) (capmox_py_control_plane_spread{reason="SameHost"}) == 0
          for: 30m  # longer than a rollout's step
          labels: {severity: warning}
          annotations:
            summary: One host holds most of the control plane of the cluster {{ $labels.cluster }}.
            runbook: docs/monitoring.md#capmoxpycontrolplaneononehost
        - alert: CapmoxPyHostLost
          expr: max by (datacenter, host) (capmox_py_host_lost) == 1
          for: 1m
          labels: {severity: critical}
          annotations:
            summary: The host {{ $labels.host }} of {{ $labels.datacenter }} counts as lost.
            runbook: docs/monitoring.md#capmoxpyhostlost
        - alert: CapmoxPyLeftoverStuck
          expr: sum by (cluster, host) (capmox_py_leftovers{reason!="HostOffline"}) > 0
          for: 15m
          labels: {severity: critical}
          annotations:
            summary: A deleted machine of {{ $labels.cluster }} has left a VM on {{ $labels.host }} that may be running.
            runbook: docs/monitoring.md#capmoxpyleftoverstuck
        - alert: CapmoxPyLeftoverWaiting
          expr: sum by (cluster, host) (capmox_py_leftovers) > 0
          for: 1d
          labels: {severity: warning}
          annotations:
            summary: A deleted machine of {{ $labels.cluster }} has had a VM left on {{ $labels.host }} for a day.
            runbook: docs/monitoring.md#capmoxpyleftoverwaiting
