story: Healthy. The first pod of the schema Job ends in Error and stays listed; the second completes the Job.
culprit: []
mentions: []
early_stop: never
steps:
- after: 0
  apply:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: mysql}
    spec:
      replicas: 1
      serviceName: mysql
      selector:
        matchLabels: {app: mysql}
      template:
        metadata:
          labels: {app: mysql}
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
  - apiVersion: v1
    kind: Service
    metadata: {name: mysql}
    spec:
      selector: {app: mysql}
      ports:
      - {port: 3306}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: schema-state}
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests: {storage: 16Mi}
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: schema}
    spec:
      template:
        metadata:
          labels: {app: schema}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: migrate
            image: busybox:local
            command:
            - sh
            - -c
            - |
              if [ ! -e /state/tried ]; then
                touch /state/tried
                echo "ERROR no connection to mysql:3306: connection refused"
                exit 1
              fi
              echo "schema is now at version 12"
            volumeMounts:
            - {name: state, mountPath: /state}
          restartPolicy: Never
          volumes:
          - name: state
            persistentVolumeClaim: {claimName: schema-state}
