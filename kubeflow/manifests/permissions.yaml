# Lets the training step start, follow and remove its workers.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: shelfsight-workers
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: shelfsight-workers
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: shelfsight-workers
subjects:
  - kind: ServiceAccount
    name: pipeline-runner # Of a standalone Kubeflow Pipelines.
  - kind: ServiceAccount
    name: default-editor # Of a profile in a full Kubeflow.
