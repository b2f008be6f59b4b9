# An init container makes the Secret and the ConfigMap that the controller reads, so that no upgrade deletes them.
apiVersion: apps/v1
kind: Deployment
metadata: {name: capmox-py-controller-manager, namespace: capmox-py-system}
spec:
  template:
    spec:
      initContainers:
        - name: keep-settings
          image: localhost/capmox-py:dev  # hack/release replaces this
          imagePullPolicy: IfNotPresent
          args: [keep-settings]
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          resources:
            requests: {cpu: 100m, memory: 192Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
      volumes:
        - name: proxmox-ca
          secret: {optional: true}  # or the first pod would wait for a Secret that only it can make
