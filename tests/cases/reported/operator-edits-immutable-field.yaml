story: A request for larger volumes never completes while every pod is Ready. The JSON log of the operator shows that it keeps
  changing the claim template, which a StatefulSet does not allow.
source: https://github.com/percona/percona-xtradb-cluster-operator/issues/1674
culprit: [Pod/operator-, Deployment/operator, StatefulSet/pxc]
mentions: [forbidden, statefulset]
early_stop: may
steps:
- after: 0
  apply:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: pxc}
    spec:
      replicas: 1
      serviceName: pxc
      selector:
        matchLabels: {app: pxc}
      template:
        metadata:
          labels: {app: pxc}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: mysql
            image: busybox:local
            command: [sh, -c, exec httpd -f -p 3306 -h /bin]
            ports:
            - {containerPort: 3306}
            readinessProbe:
              tcpSocket: {port: 3306}
              periodSeconds: 2
            volumeMounts:
            - {name: data, mountPath: /data}
      volumeClaimTemplates:
      - metadata: {name: data}
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests: {storage: 1Gi}
          storageClassName: standard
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
              log() { printf '{"level":"%s","ts":%s.25,"logger":"cluster","name":"shop",%s}\n' "$1" "$(date +%s)" "$2"; }
              while true; do
                log info '"msg":"volume size differs","have":"1Gi","want":"2Gi"'
                log error '"msg":"pass failed","error":"growing volumes: StatefulSet.apps \"pxc\" is invalid: spec: Forbidden: updates to statefulset spec for fields other than replicas, ordinals, template, updateStrategy, persistentVolumeClaimRetentionPolicy and minReadySeconds are forbidden"'
                log info '"msg":"backup schedule unchanged"'
                sleep 2
              done
