story: After a reinstall the database stays Pending. Its retained volume is Released and still refers to the deleted claim,
  so the new claim of the same name cannot have it.
source: https://docs.crud-in-the.cloud/reference/orchestration/storage-gotchas/
culprit: [PersistentVolume/case-retained-data, PersistentVolumeClaim/data-mysql-0, Pod/mysql-0]
mentions: [Released]
early_stop: may
steps:
- after: 0
  apply:
  - apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata: {name: case-retained}
    provisioner: kubernetes.io/no-provisioner
    volumeBindingMode: WaitForFirstConsumer
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: case-retained-data}
    spec:
      capacity: {storage: 1Gi}
      accessModes: [ReadWriteOnce]
      storageClassName: case-retained
      persistentVolumeReclaimPolicy: Retain
      hostPath: {path: /var/cases/case-retained-data}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data-mysql-0}
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests: {storage: 1Gi}
      storageClassName: case-retained
      volumeName: case-retained-data
- {after: 18, kubectl: delete pvc data-mysql-0}
- after: 3
  apply:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: mysql}
    spec:
      replicas: 1
      serviceName: mysql
      selector:
        matchLabels: {app: mysql}
      template:
        metadata:
          labels: {app: mysql}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: mysql
            image: busybox:local
            command: [sh, -c, exec httpd -f -p 3306 -h /bin]
            ports:
            - {containerPort: 3306}
            readinessProbe:
              tcpSocket: {port: 3306}
              periodSeconds: 2
            volumeMounts:
            - {name: data, mountPath: /data}
      volumeClaimTemplates:
      - metadata: {name: data}
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests: {storage: 1Gi}
          storageClassName: case-retained
