# Stock TF Serving. It watches the pushed folder, and is ready once a first version is there.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shelfsight-serving
spec:
  replicas: 1
  selector:
    matchLabels:
      app: shelfsight-serving
  template:
    metadata:
      labels:
        app: shelfsight-serving
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: serving
          image: tensorflow/serving:2.20.0
          env:
            - name: MODEL_NAME
              value: photos # The run's `name`.
            - name: MODEL_BASE_PATH
              value: /mnt/shelfsight/shelfsight-runs/models
          ports:
            - name: grpc
              containerPort: 8500
            - name: http
              containerPort: 8501
          readinessProbe:
            tcpSocket:
              port: grpc
          resources:
            requests:
              cpu: "1"
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            # No subPath: Kubernetes would create the work folder as root, before the first run.
            - name: work
              mountPath: /mnt/shelfsight
              readOnly: true
      volumes:
        - name: work
          persistentVolumeClaim:
            claimName: shelfsight
---
apiVersion: v1
kind: Service
metadata:
  name: shelfsight-serving
spec:
  selector:
    app: shelfsight-serving
  ports:
    - name: grpc
      port: 8500
    - name: http
      port: 8501
