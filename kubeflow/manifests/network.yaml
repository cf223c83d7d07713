# TensorFlow's workers have no login, and run whatever they are sent. Only they may reach each other.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: shelfsight-workers
spec:
  podSelector: &workers
    matchExpressions:
      - { key: shelfsight/workers, operator: Exists }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: *workers
      ports:
        - port: 2222
