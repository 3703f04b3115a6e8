story: Healthy. Now and then the operator loses a race to write a status and logs an error with a stack trace. The retry always
  succeeds.
source: https://github.com/FoundationDB/fdb-kubernetes-operator/issues/269
culprit: []
mentions: []
early_stop: never
steps:
- after: 0
  apply:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: storage}
    spec:
      replicas: 1
      serviceName: storage
      selector:
        matchLabels: {app: storage}
      template:
        metadata:
          labels: {app: storage}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: storage
            image: busybox:local
            command: [sh, -c, exec httpd -f -p 4500 -h /bin]
            ports:
            - {containerPort: 4500}
            readinessProbe:
              tcpSocket: {port: 4500}
              periodSeconds: 2
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: operator}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: operator}
      template:
        metadata:
          labels: {app: operator}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: manager
            image: busybox:local
            command:
            - sh
            - -c
            - |
              log() { printf '%s\t%s\tcontroller\t%s\t%s\n' "$(date -u +%FT%T.000Z)" "$1" "$2" "$3"; }
              while true; do
                log ERROR "status not saved" '{"cluster": "ledger", "error": "Operation cannot be fulfilled on clusters.db.example.com \"ledger\": the object has been modified; please apply your changes to the latest version and try again"}'
                printf 'example.com/operator/controllers.(*Cluster).saveStatus\n\t/src/controllers/status.go:74\n'
                for i in 1 2 3; do
                  log INFO "status saved, cluster matches its spec" '{"cluster": "ledger"}'
                  sleep 2
                done
              done
