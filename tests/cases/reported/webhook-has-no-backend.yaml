story: No database pod can be created. A mutating webhook must see each one, and the operator that serves it is scaled to
  zero.
source: https://github.com/k8ssandra/k8ssandra-operator/issues/1172
culprit: [MutatingWebhookConfiguration/case-webhook-has-no-backend, Service/operator-webhook, Deployment/operator, StatefulSet/cassandra]
mentions: [webhook]
early_stop: may
steps:
- after: 0
  apply:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: operator}
    spec:
      replicas: 0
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
            command: [sh, -c, exec httpd -f -p 9443 -h /bin]
            ports:
            - {containerPort: 9443}
            readinessProbe:
              tcpSocket: {port: 9443}
              periodSeconds: 2
  - apiVersion: v1
    kind: Service
    metadata: {name: operator-webhook}
    spec:
      selector: {app: operator}
      ports:
      - {port: 443, targetPort: 9443}
  - apiVersion: admissionregistration.k8s.io/v1
    kind: MutatingWebhookConfiguration
    metadata: {name: case-webhook-has-no-backend}
    webhooks:
    - name: inject.cassandra.example.com
      admissionReviewVersions: [v1]
      sideEffects: None
      failurePolicy: Fail
      timeoutSeconds: 2
      namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: $NAMESPACE}
      objectSelector:
        matchLabels: {example.com/case: webhook-has-no-backend}
      clientConfig:
        service: {namespace: $NAMESPACE, name: operator-webhook, path: /inject, port: 443}
      rules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
        scope: Namespaced
- after: 5
  apply:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: cassandra}
    spec:
      replicas: 1
      serviceName: cassandra
      selector:
        matchLabels: {app: cassandra}
      template:
        metadata:
          labels: {app: cassandra, example.com/case: webhook-has-no-backend}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: cassandra
            image: busybox:local
            command: [sh, -c, exec httpd -f -p 9042 -h /bin]
            ports:
            - {containerPort: 9042}
            readinessProbe:
              tcpSocket: {port: 9042}
              periodSeconds: 2
