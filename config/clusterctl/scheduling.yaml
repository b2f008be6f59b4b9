# `clusterctl generate provider --describe` parses the Deployment with its variables unfilled, and refuses a string
# where a number, a list or a map belongs. It skips unknown fields, though. So each key here begins with an empty slice
# of its variable, and names the real field only once that is filled in.
#
# clusterctl reports the default of a variable's first use, which the annotation provides. A default ends at its first
# closing brace, so a list's one map is written without braces, and an empty map as null.
- op: add
  path: /metadata/annotations
  value:
    capmox-py.cluster.x-k8s.io/scheduling-variables: |
      CAPMOX_PY_REPLICAS: ${CAPMOX_PY_REPLICAS:=1}
      CAPMOX_PY_TOLERATIONS: ${CAPMOX_PY_TOLERATIONS:=["key":"node-role.kubernetes.io/control-plane"]}
      CAPMOX_PY_NODE_SELECTOR: ${CAPMOX_PY_NODE_SELECTOR:=null}
- {op: remove, path: /spec/replicas}
- op: add
  path: /spec/${CAPMOX_PY_REPLICAS:0:0}replicas
  value: ${CAPMOX_PY_REPLICAS:=1}
- {op: remove, path: /spec/template/spec/tolerations}
- op: add
  path: /spec/template/spec/${CAPMOX_PY_TOLERATIONS:0:0}tolerations
  value: ${CAPMOX_PY_TOLERATIONS:=["key":"node-role.kubernetes.io/control-plane"]}
- op: add
  path: /spec/template/spec/${CAPMOX_PY_NODE_SELECTOR:0:0}nodeSelector
  value: ${CAPMOX_PY_NODE_SELECTOR:=null}
