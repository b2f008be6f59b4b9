apiVersion: apps/v1
kind: Deployment
metadata: {name: capmox-py-controller-manager, namespace: capmox-py-system}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: capmox-py}
  template:
    metadata:
      labels: {app.kubernetes.io/name: capmox-py}
    spec:
      serviceAccountName: capmox-py-manager
      terminationGracePeriodSeconds: 60
      tolerations:
        - key: node-role.kubernetes.io/control-plane
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: capmox-py}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: manager
          image: localhost/capmox-py:dev  # hack/release replaces this
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --leader-elect
            - --health-addr=:9440
            - --metrics-addr=:8080
            - --webhook-host=0.0.0.0
            - --webhook-port=9443
            - --webhook-cert-dir=/etc/capmox-py/webhook
            - --logging-format=json
          # Every other flag can be set here, as CAPMOX_PY_<FLAG_NAME>.
          envFrom:
            - configMapRef: {name: capmox-py-manager-settings, optional: true}
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: PROXMOX_URL
              valueFrom: {secretKeyRef: {name: capmox-py-manager-credentials, key: url, optional: true}}
            - name: PROXMOX_TOKEN
              valueFrom: {secretKeyRef: {name: capmox-py-manager-credentials, key: token, optional: true}}
            - name: PROXMOX_SECRET
              valueFrom: {secretKeyRef: {name: capmox-py-manager-credentials, key: secret, optional: true}}
            - name: PROXMOX_USER
              valueFrom: {secretKeyRef: {name: capmox-py-manager-credentials, key: user, optional: true}}
            - name: PROXMOX_PASSWORD
              valueFrom: {secretKeyRef: {name: capmox-py-manager-credentials, key: password, optional: true}}
            - name: PROXMOX_INSECURE
              valueFrom: {secretKeyRef: {name: capmox-py-manager-credentials, key: insecure, optional: true}}
            - name: PROXMOX_CA_FILE
              value: /etc/capmox-py/proxmox/ca.crt
          ports:
            - {name: webhook, containerPort: 9443}
            - {name: health, containerPort: 9440}
            - {name: metrics, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          # No CPU limit: a throttled leader could miss its Lease's renewal.
          resources:
            requests: {cpu: 100m, memory: 192Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: webhook-cert, mountPath: /etc/capmox-py/webhook, readOnly: true}
            - {name: proxmox-ca, mountPath: /etc/capmox-py/proxmox, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: webhook-cert
          secret: {secretName: capmox-py-webhook-service-cert}
        - name: proxmox-ca
          secret:
            secretName: capmox-py-manager-credentials
            items: [{key: root_ca, path: ca.crt}]
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 64Mi}
