story: Healthy. The StatefulSet is created twelve seconds before its service account. Pod creation is refused until then,
  and those warnings remain after the pod is Ready.
source: https://github.com/percona/percona-postgresql-operator/pull/1125
culprit: []
mentions: []
early_stop: never
steps:
- after: 0
  apply:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: repo-host}
    spec:
      replicas: 1
      serviceName: repo-host
      selector:
        matchLabels: {app: repo-host}
      template:
        metadata:
          labels: {app: repo-host}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: backup
            image: busybox:local
            command: [sh, -c, exec httpd -f -p 8432 -h /bin]
            ports:
            - {containerPort: 8432}
            readinessProbe:
              tcpSocket: {port: 8432}
              periodSeconds: 2
          serviceAccountName: backup
- after: 12
  apply:
  - apiVersion: v1
    kind: ServiceAccount
    metadata: {name: backup}
