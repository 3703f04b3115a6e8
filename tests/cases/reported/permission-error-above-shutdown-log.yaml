story: 'The data node crashes in a loop, and its log ends with an orderly shutdown. The cause is some thirty lines earlier:
  root owns the data directory and the server runs as another user.'
source: https://github.com/elastic/helm-charts/issues/137
culprit: [Pod/es-data-0, StatefulSet/es-data]
mentions: [denied, /vol/data]
early_stop: must
steps:
- after: 0
  apply:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: es-data}
    spec:
      replicas: 1
      serviceName: es-data
      selector:
        matchLabels: {app: es-data}
      template:
        metadata:
          labels: {app: es-data}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: elasticsearch
            image: busybox:local
            command:
            - sh
            - -c
            - |
              log() { echo "[$(date +%FT%T)][$1][node] $2"; }
              log WARN "one garbage collector flag is obsolete and has no effect"
              log INFO "opening the data directory"
              mkdir -p /vol/data/nodes 2>/dev/null && exec httpd -f -p 9200 -h /bin
              log ERROR "startup abandoned"
              echo "java.nio.file.AccessDeniedException: /vol/data/nodes"
              for i in $(seq 22); do printf '\tat example.search.Startup.stage%s(Startup.java:%s)\n' $i $((i * 17)); done
              for part in transport scheduler caches plugins metrics threads; do log INFO "released $part"; done
              log INFO "shutdown finished"
              exit 1
            ports:
            - {containerPort: 9200}
            readinessProbe:
              tcpSocket: {port: 9200}
              periodSeconds: 2
            securityContext: {runAsUser: 1000, runAsGroup: 1000}
            volumeMounts:
            - {name: data, mountPath: /vol}
          initContainers:
          - name: prepare
            image: busybox:local
            command: [sh, -c, mkdir -p /vol/data && chmod 755 /vol/data]
            volumeMounts:
            - {name: data, mountPath: /vol}
          volumes:
          - name: data
            emptyDir: {}
