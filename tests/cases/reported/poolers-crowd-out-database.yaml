story: Three workers have room, yet the database stays Pending. Its anti-affinity rule matches every pod of the cluster, and
  a pooler already sits on each worker.
source: https://github.com/cloudnative-pg/cloudnative-pg/issues/4293
culprit: [Pod/pg-0, StatefulSet/pg, Deployment/pooler]
mentions: [anti-affinity]
early_stop: may
steps:
- after: 0
  apply:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: pooler}
    spec:
      replicas: 3
      selector:
        matchLabels: {app: pooler}
      template:
        metadata:
          labels: {app: pooler, cluster: orders}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: pooler
            image: busybox:local
            command: [sh, -c, exec httpd -f -p 6432 -h /bin]
            ports:
            - {containerPort: 6432}
            readinessProbe:
              tcpSocket: {port: 6432}
              periodSeconds: 2
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
              - labelSelector:
                  matchLabels: {app: pooler}
                topologyKey: kubernetes.io/hostname
- after: 10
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
          labels: {app: pg, cluster: orders}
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
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
              - labelSelector:
                  matchLabels: {cluster: orders}
                topologyKey: kubernetes.io/hostname
