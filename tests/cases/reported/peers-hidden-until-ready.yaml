story: Three members run and none becomes Ready. Each waits to resolve its peers, and the headless Service publishes only
  members that are already Ready.
source: https://github.com/bitnami/bitnami-docker-mongodb/issues/211
culprit: [Service/mongo]
mentions: [publishNotReadyAddresses]
early_stop: may
steps:
- after: 0
  apply:
  - apiVersion: v1
    kind: Service
    metadata: {name: mongo}
    spec:
      selector: {app: mongo}
      ports:
      - {port: 27017}
      clusterIP: None
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: mongo}
    spec:
      replicas: 3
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
            command:
            - sh
            - -c
            - |
              for i in 0 1 2; do
                peer=mongo-$i.mongo.$NAMESPACE.svc.cluster.local
                until nslookup $peer. >/dev/null 2>&1; do
                  echo "$(date -u +%FT%TZ) W REPL cannot form the set: no address for $peer"
                  sleep 2
                done
              done
              exec httpd -f -p 27017 -h /bin
            ports:
            - {containerPort: 27017}
            readinessProbe:
              tcpSocket: {port: 27017}
              periodSeconds: 2
      podManagementPolicy: Parallel
