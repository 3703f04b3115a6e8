story: 'The Kafka bridge fails at every start: cache files of an earlier run fill its small in-memory scratch volume, which
  outlives the container.'
source: https://github.com/strimzi/strimzi-kafka-bridge/issues/753
culprit: [Pod/bridge-, Deployment/bridge]
mentions: [space]
early_stop: must
steps:
- after: 0
  apply:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: bridge}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: bridge}
      template:
        metadata:
          labels: {app: bridge}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: bridge
            image: busybox:local
            command:
            - sh
            - -c
            - |
              echo "$(date '+%F %T') INFO unpacking the resource cache"
              if ! dd if=/dev/zero of=/scratch/cache-new bs=1k count=512; then
                rm -f /scratch/cache-new
                echo "$(date '+%F %T') INFO bridge stopped"
                exit 1
              fi
              exec httpd -f -p 8080 -h /bin
            ports:
            - {containerPort: 8080}
            readinessProbe:
              tcpSocket: {port: 8080}
              periodSeconds: 2
            volumeMounts:
            - {name: scratch, mountPath: /scratch}
          initContainers:
          - name: earlier-run
            image: busybox:local
            command: [sh, -c, dd if=/dev/zero of=/scratch/cache-old bs=1k count=900]
            volumeMounts:
            - {name: scratch, mountPath: /scratch}
          volumes:
          - name: scratch
            emptyDir: {medium: Memory, sizeLimit: 1Mi}
