story: 'The operator is Ready and creates nothing. Its klog output shows why: it watches a kind whose definition was never
  installed, so its caches never fill.'
source: https://github.com/pingcap/tidb-operator/issues/860
culprit: [Pod/controller-manager-, Deployment/controller-manager, CustomResourceDefinition/backupschedules.db.example.com]
mentions: [backupschedules]
early_stop: may
steps:
- after: 0
  apply:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: controller-manager}
    spec:
      replicas: 1
      selector:
        matchLabels: {app: controller-manager}
      template:
        metadata:
          labels: {app: controller-manager}
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: manager
            image: busybox:local
            command:
            - sh
            - -c
            - |
              log() { echo "$1$(date '+%m%d %T').000000       1 $2] $3"; }
              log I main.go:88 "this replica now leads"
              log I main.go:131 "controllers start once every cache is filled"
              while true; do
                log E reflector.go:150 "listing *v1.BackupSchedule failed: the server could not find the requested resource (get backupschedules.db.example.com)"
                sleep 2
              done
