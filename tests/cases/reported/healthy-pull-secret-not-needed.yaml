story: Healthy. The kubelet keeps warning about a pull secret that does not exist; the image needs none and the database runs.
source: https://github.com/cal-itp/data-infra/issues/3996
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
            command: [sh, -c, exec httpd -f -p 5432 -h /bin]
            ports:
            - {containerPort: 5432}
            readinessProbe:
              tcpSocket: {port: 5432}
              periodSeconds: 2
          imagePullSecrets:
          - {name: registry-login}
  - apiVersion: v1
    kind: Service
    metadata: {name: pg}
    spec:
      selector: {app: pg}
      ports:
      - {port: 5432}
