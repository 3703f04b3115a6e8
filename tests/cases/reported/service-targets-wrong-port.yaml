story: 'Every pod is Ready and the Service has an endpoint, yet clients are refused: the Service forwards to the port of a
  metrics exporter that the pod does not run.'
source: https://github.com/amaizfinance/redis-operator/issues/2
culprit: [Service/redis]
mentions: ['9121']
early_stop: may
steps:
- after: 0
  apply:
  - apiVersion: v1
    kind: Service
    metadata: {name: redis}
    spec:
      selector: {app: redis}
      ports:
      - {port: 6379, targetPort: 9121}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: redis}
    spec:
      replicas: 1
      serviceName: redis
      selector:
        matchLabels: {app: redis}
      template:
        metadata:
          labels: {app: redis}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: redis
            image: busybox:local
            command: [sh, -c, exec httpd -f -p 6379 -h /bin]
            ports:
            - {containerPort: 6379}
            readinessProbe:
              tcpSocket: {port: 6379}
              periodSeconds: 2
- after: 5
  apply:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: client}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: client}
      template:
        metadata:
          labels: {app: client}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: client
            image: busybox:local
            command:
            - sh
            - -c
            - |
              while true; do
                echo "$(date '+%F %T') ERROR cache redis:6379 unavailable: $(timeout 3 nc "$REDIS_SERVICE_HOST" 6379 2>&1 </dev/null)"
                sleep 2
              done
