story: A restored cluster gets no pod. The StatefulSet name is valid, but the revision label made from it is longer than a
  label may be.
source: https://github.com/CrunchyData/postgres-operator/issues/3833
culprit: [StatefulSet/customer-billing-archive-postgres-restored-primary-eu-west]
mentions: ['63']
early_stop: must
steps:
- after: 0
  apply:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: customer-billing-archive-postgres-restored-primary-eu-west}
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
