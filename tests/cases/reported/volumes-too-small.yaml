story: The member is Pending although its storage class has Available volumes. The class cannot provision, and each volume
  is a little under the 10Gi that the claim asks for. The report gives the symptom; the size gap is the cause chosen here.
source: https://github.com/pingcap/tidb-operator/issues/4509
culprit: [PersistentVolumeClaim/data-pd-0, PersistentVolume/case-small-, StorageClass/case-small, Pod/pd-0]
mentions: [10Gi]
early_stop: may
steps:
- after: 0
  apply:
  - apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata: {name: case-small}
    provisioner: kubernetes.io/no-provisioner
    volumeBindingMode: WaitForFirstConsumer
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: case-small-a}
    spec:
      capacity: {storage: 9900Mi}
      accessModes: [ReadWriteOnce]
      storageClassName: case-small
      persistentVolumeReclaimPolicy: Retain
      hostPath: {path: /var/cases/case-small-a}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: case-small-b}
    spec:
      capacity: {storage: 9900Mi}
      accessModes: [ReadWriteOnce]
      storageClassName: case-small
      persistentVolumeReclaimPolicy: Retain
      hostPath: {path: /var/cases/case-small-b}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: pd}
    spec:
      replicas: 1
      serviceName: pd
      selector:
        matchLabels: {app: pd}
      template:
        metadata:
          labels: {app: pd}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: pd
            image: busybox:local
            command: [sh, -c, exec httpd -f -p 2379 -h /bin]
            ports:
            - {containerPort: 2379}
            readinessProbe:
              tcpSocket: {port: 2379}
              periodSeconds: 2
            volumeMounts:
            - {name: data, mountPath: /data}
      volumeClaimTemplates:
      - metadata: {name: data}
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests: {storage: 10Gi}
          storageClassName: case-small
