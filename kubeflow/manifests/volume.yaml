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
