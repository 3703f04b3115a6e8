story: 'The StatefulSet has no pod at all: the namespace enforces the baseline Pod Security level, and the init container
  that tunes the kernel asks to be privileged.'
source: https://github.com/cozystack/cozystack/issues/4131
culprit: [StatefulSet/search]
mentions: [privileged]
early_stop: must
steps:
- {after: 0, kubectl: label namespace $NAMESPACE pod-security.kubernetes.io/enforce=baseline --overwrite}
- after: 3
  apply:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: search}
    spec:
      replicas: 1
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
          initContainers:
          - name: tune-kernel
            image: busybox:local
            command: [sh, -c, 'true']
            securityContext: {privileged: true}
