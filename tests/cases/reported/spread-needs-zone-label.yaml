story: 'No search node is ever placed: the pods must be spread over zones, and no node has a zone label.'
source: https://github.com/cozystack/cozystack/issues/3358
culprit: [Pod/search-, StatefulSet/search]
mentions: [topology.kubernetes.io/zone]
early_stop: may
steps:
- after: 0
  apply:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: search}
    spec:
      replicas: 3
      serviceName: search
      selector:
        matchLabels: {app: search}
      template:
        metadata:
          labels: {app: search}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: search
            image: busybox:local
            command: [sh, -c, exec httpd -f -p 9200 -h /bin]
            ports:
            - {containerPort: 9200}
            readinessProbe:
              tcpSocket: {port: 9200}
              periodSeconds: 2
          topologySpreadConstraints:
          - maxSkew: 1
            topologyKey: kubernetes.io/hostname
            whenUnsatisfiable: DoNotSchedule
            labelSelector:
              matchLabels: {app: search}
          - maxSkew: 1
            topologyKey: topology.kubernetes.io/zone
            whenUnsatisfiable: DoNotSchedule
            labelSelector:
              matchLabels: {app: search}
      podManagementPolicy: Parallel
