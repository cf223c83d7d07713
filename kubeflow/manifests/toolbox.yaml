# An idle pod on the volume: for `kubectl cp`, and for `runs`, `lineage`, `rollback` and `prune`.
apiVersion: v1
kind: Pod
metadata:
  name: shelfsight-toolbox
spec:
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  securityContext:
    runAsNonRoot: true
    # KFP sets none, so this is what makes a new volume writable for the image's user.
    fsGroup: 1000
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: toolbox
      image: shelfsight # As the cluster pulls it.
      command: [sleep, infinity]
      workingDir: /mnt/shelfsight
      env:
        - name: SHELFSIGHT_METADATA_URL
          valueFrom:
            secretKeyRef: { name: shelfsight-metadata, key: url, optional: true }
        - name: SHELFSIGHT_METADATA_PASSWORD
          valueFrom:
            secretKeyRef: { name: shelfsight-metadata, key: password, optional: true }
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop: [ALL]
      volumeMounts:
        - name: work
          mountPath: /mnt/shelfsight
  volumes:
    - name: work
      persistentVolumeClaim:
        claimName: shelfsight
