apiVersion: v1
kind: Service
metadata: {name: capmox-py-webhook-service, namespace: capmox-py-system}
spec:
  selector: {app.kubernetes.io/name: capmox-py}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
