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
    # For block storage, in a namespace that refuses volume.yaml's Job as it runs as root.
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
        # For a model that is published to S3, also set AWS_ENDPOINT_URL and its two keys.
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
