apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: seatrial.dev/local-path
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: local-volumes, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: local-volumes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:persistent-volume-provisioner"}
subjects: [{kind: ServiceAccount, name: local-volumes, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: local-volumes, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: local-volumes}
  template:
    metadata:
      labels: {app: local-volumes}
    spec:
      serviceAccountName: local-volumes
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      containers:
        - name: provisioner
          image: seatrial.local/kubernetes/provisioner:packaged
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          volumeMounts: [{name: volumes, mountPath: /var/local-volumes}]
      volumes: [{name: volumes, hostPath: {path: /var/local-volumes, type: DirectoryOrCreate}}]
