story: 'The search node is up and answers on 9200, but is never Ready: its readiness probe tries a port where nothing listens.'
source: https://github.com/elastic/cloud-on-k8s/issues/8042
culprit: [Pod/es-0, StatefulSet/es]
mentions: [readiness, '8080']
early_stop: may
steps:
- after: 0
  apply:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: es}
    spec:
      replicas: 1
      serviceName: es
      selector:
        matchLabels: {app: es}
      template:
        metadata:
          labels: {app: es}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: elasticsearch
            image: busybox:local
            command: [sh, -c, echo "node is serving on port 9200"; exec httpd -f -p 9200 -h /bin]
            ports:
            - {containerPort: 9200}
            readinessProbe:
              tcpSocket: {port: 8080}
              periodSeconds: 2
  - apiVersion: v1
    kind: Service
    metadata: {name: es-http}
    spec:
      selector: {app: es}
      ports:
      - {port: 9200}
