story: Node maintenance never ends. The database has one instance and its disruption budget demands one, so every eviction
  is refused. A log loop stands in for the drain.
source: https://github.com/cloudnative-pg/charts/issues/233
culprit: [PodDisruptionBudget/pg-primary, Pod/pg-0, StatefulSet/pg]
mentions: [budget, pg-primary]
early_stop: may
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
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: pg-primary}
    spec:
      minAvailable: 1
      selector:
        matchLabels: {app: pg, role: primary}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: maintenance}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: maintenance}
      template:
        metadata:
          labels: {app: maintenance}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: drainer
            image: busybox:local
            command:
            - sh
            - -c
            - |
              while true; do
                echo "time=$(date -u +%FT%TZ) level=info msg=\"asking for eviction\" pod=pg-0"
                echo "time=$(date -u +%FT%TZ) level=error msg=\"eviction refused, will ask again\" pod=pg-0 status=429 err=\"Cannot evict pod as it would violate the pod's disruption budget.\""
                sleep 3
              done
