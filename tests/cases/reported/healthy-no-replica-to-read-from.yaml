story: Healthy. The cluster has one instance by design, so its read-only Service has no endpoint and the budget of its primary
  allows no disruption. Nobody uses that Service or evicts the pod.
source: https://github.com/percona/percona-postgresql-operator/pull/1726
culprit: []
mentions: []
early_stop: never
steps:
- after: 0
  apply:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: pg}
    spec:
      replicas: 1
      serviceName: pg
      selector:
        matchLabels: {app: pg}
      template:
        metadata:
          labels: {app: pg, role: primary}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: postgres
            image: busybox:local
            command: [sh, -c, exec httpd -f -p 5432 -h /bin]
            ports:
            - {containerPort: 5432}
            readinessProbe:
              tcpSocket: {port: 5432}
              periodSeconds: 2
  - apiVersion: v1
    kind: Service
    metadata: {name: pg-rw}
    spec:
      selector: {app: pg, role: primary}
      ports:
      - {port: 5432}
  - apiVersion: v1
    kind: Service
    metadata: {name: pg-ro}
    spec:
      selector: {app: pg, role: replica}
      ports:
      - {port: 5432}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: pg-primary}
    spec:
      minAvailable: 1
      selector:
        matchLabels: {app: pg, role: primary}
