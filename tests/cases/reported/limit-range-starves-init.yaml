story: The server has plenty of memory, yet the pod loops in Init. The init container states no limit, gets the small default
  of the namespace, and is killed at it.
source: https://github.com/mariadb-operator/mariadb-operator/issues/1399
culprit: [Pod/mariadb-0, LimitRange/defaults, StatefulSet/mariadb]
mentions: [48Mi, LimitRange]
early_stop: must
steps:
- after: 0
  apply:
  - apiVersion: v1
    kind: LimitRange
    metadata: {name: defaults}
    spec:
      limits:
      - type: Container
        default: {memory: 48Mi}
        defaultRequest: {memory: 24Mi}
- after: 3
  apply:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: mariadb}
    spec:
      replicas: 1
      serviceName: mariadb
      selector:
        matchLabels: {app: mariadb}
      template:
        metadata:
          labels: {app: mariadb}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: mariadb
            image: busybox:local
            command: [sh, -c, exec httpd -f -p 3306 -h /bin]
            ports:
            - {containerPort: 3306}
            readinessProbe:
              tcpSocket: {port: 3306}
              periodSeconds: 2
            resources:
              requests: {memory: 64Mi}
              limits: {memory: 512Mi}
          initContainers:
          - name: bootstrap
            image: busybox:local
            command: [sh, -c, echo "reserving the buffer pool"; exec dd if=/dev/zero of=/dev/null bs=256M count=1]
