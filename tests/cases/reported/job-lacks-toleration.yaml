story: 'The cache runs, but its setup Job stays Pending: the Job is sent to a tainted node and carries no toleration.'
source: https://github.com/apecloud/kubeblocks/issues/7959
culprit: [Pod/redis-setup-, Job/redis-setup]
mentions: [taint]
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
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: redis-setup}
    spec:
      template:
        metadata:
          labels: {app: redis-setup}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: setup
            image: busybox:local
            command: [sh, -c, echo "member registered"]
          restartPolicy: Never
          nodeSelector: {node-role.kubernetes.io/control-plane: ''}
