# Holds the photos, the work folder and the ImageNet weights.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: shelfsight
spec:
  # Steps, workers and the model server mount it at the same time. Set storageClassName to a class
  # that offers this. On a cluster of one node, ReadWriteOnce does too.
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 50Gi
---
# Hands the volume to the image's user. Most ReadWriteMany storage ignores a pod's fsGroup.
apiVersion: batch/v1
kind: Job
metadata:
  name: shelfsight-volume
spec:
  backoffLimit: 1
  template:
    metadata:
      labels:
        sidecar.istio.io/inject: "false" # With one, a pod never completes.
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsUser: 0
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: chown
          image: busybox:1.37
          command: [chown, "1000:1000", /mnt/shelfsight]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
              add: [CHOWN]
          volumeMounts:
            - name: work
              mountPath: /mnt/shelfsight
      volumes:
        - name: work
          persistentVolumeClaim:
            claimName: shelfsight
