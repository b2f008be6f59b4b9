# The default tree with clusterctl's variables. A default ends at its first closing brace, so a list's one map is
# written without braces, and an empty map as null.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../default]
patches:
  - target: {kind: Deployment, name: capmox-py-controller-manager}
    patch: |
      - op: replace
        path: /spec/replicas
        value: ${CAPMOX_PY_REPLICAS:=1}
      - op: replace
        path: /spec/template/spec/tolerations
        value: ${CAPMOX_PY_TOLERATIONS:=["key":"node-role.kubernetes.io/control-plane"]}
      - op: add
        path: /spec/template/spec/nodeSelector
        value: ${CAPMOX_PY_NODE_SELECTOR:=null}
      - op: test
        path: /spec/template/spec/containers/0/args/8
        value: --log-level=info
      - op: replace
        path: /spec/template/spec/containers/0/args/8
        value: --log-level=${CAPMOX_PY_LOG_LEVEL:=info}
