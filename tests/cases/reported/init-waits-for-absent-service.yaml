story: The cache is Ready, and its client sits in Init with no warning. The init step waits for a Service name that was never
  created; the real one has a suffix.
source: https://github.com/helm/charts/issues/7722
culprit: [Pod/worker-, Deployment/worker, Service/sessions-redis]
mentions: [sessions-redis]
early_stop: may
steps:
- after: 0
  apply:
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
  - apiVersion: v1
    kind: Service
    metadata: {name: sessions-redis-master}
    spec:
      selector: {app: redis}
      ports:
      - {port: 6379}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: worker}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: worker}
      template:
        metadata:
          labels: {app: worker}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: worker
            image: busybox:local
            command: [sh, -c, exec httpd -f -p 8000 -h /bin]
            ports:
            - {containerPort: 8000}
            readinessProbe:
              tcpSocket: {port: 8000}
              periodSeconds: 2
          initContainers:
          - name: wait-for-cache
            image: busybox:local
            command:
            - sh
            - -c
            - |
              until nslookup sessions-redis.$NAMESPACE.svc.cluster.local. >/dev/null 2>&1; do
                echo "still waiting for sessions-redis"
                sleep 2
              done
