story: The pod never leaves Init. It forbids root; the server names a user, but the init container does not, and its image
  defaults to root.
source: https://github.com/mongodb/mongodb-kubernetes-operator/issues/952
culprit: [Pod/mongo-0, StatefulSet/mongo]
mentions: [runAsNonRoot]
early_stop: must
steps:
- after: 0
  apply:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: mongo}
    spec:
      replicas: 1
      serviceName: mongo
      selector:
        matchLabels: {app: mongo}
      template:
        metadata:
          labels: {app: mongo}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: mongod
            image: busybox:local
            command: [sh, -c, exec httpd -f -p 27017 -h /bin]
            ports:
            - {containerPort: 27017}
            readinessProbe:
              tcpSocket: {port: 27017}
              periodSeconds: 2
            securityContext: {runAsUser: 2000}
          securityContext: {runAsNonRoot: true}
          initContainers:
          - name: install-hooks
            image: busybox:local
            command: [sh, -c, echo "hooks in place"]
