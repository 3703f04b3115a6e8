story: Healthy. The server logs FATAL every few seconds because its health check connects as an unknown role. The check passes
  and the server works.
source: https://github.com/firefart/rt-docker/issues/90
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
          labels: {app: pg}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: postgres
            image: busybox:local
            command:
            - sh
            - -c
            - |
              httpd -p 5432 -h /bin
              echo "$(date -u '+%F %T').000 UTC [1] LOG:  accepting connections on port 5432"
              n=40
              while true; do
                n=$((n + 7))
                echo "$(date -u '+%F %T').000 UTC [$n] FATAL:  role \"healthcheck\" does not exist"
                sleep 3
              done
            ports:
            - {containerPort: 5432}
            readinessProbe:
              tcpSocket: {port: 5432}
              periodSeconds: 2
  - apiVersion: v1
    kind: Service
    metadata: {name: pg}
    spec:
      selector: {app: pg}
      ports:
      - {port: 5432}
