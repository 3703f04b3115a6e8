story: 'The fourth proxy in front of the cache never starts: each proxy claims the same host port, and there are three workers.'
source: https://github.com/helm/charts/issues/17239
culprit: [Pod/proxy-, Deployment/proxy, ReplicaSet/proxy-]
mentions: [port]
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
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: proxy}
    spec:
      replicas: 4
      selector:
        matchLabels: {app: proxy}
      template:
        metadata:
          labels: {app: proxy}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: haproxy
            image: busybox:local
            command: [sh, -c, exec httpd -f -p 6379 -h /bin]
            ports:
            - {containerPort: 6379, hostPort: 16391}
            readinessProbe:
              tcpSocket: {port: 6379}
              periodSeconds: 2
