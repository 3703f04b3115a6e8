"""The built-in kinds that the harness reads or writes."""

from seatrial.model.objects import Kind

CONFIG_MAP = Kind("v1", "ConfigMap")
CLAIM = Kind("v1", "PersistentVolumeClaim")
EVENT = Kind("v1", "Event")
LIMIT_RANGE = Kind("v1", "LimitRange")
NAMESPACE = Kind("v1", "Namespace")
NODE = Kind("v1", "Node")
POD = Kind("v1", "Pod")
QUOTA = Kind("v1", "ResourceQuota")
SECRET = Kind("v1", "Secret")
SERVICE = Kind("v1", "Service")
SERVICE_ACCOUNT = Kind("v1", "ServiceAccount")
VOLUME = Kind("v1", "PersistentVolume")
DAEMON_SET = Kind("apps/v1", "DaemonSet")
DEPLOYMENT = Kind("apps/v1", "Deployment")
REPLICA_SET = Kind("apps/v1", "ReplicaSet")
STATEFUL_SET = Kind("apps/v1", "StatefulSet")
JOB = Kind("batch/v1", "Job")
BUDGET = Kind("policy/v1", "PodDisruptionBudget")
ENDPOINT_SLICE = Kind("discovery.k8s.io/v1", "EndpointSlice")
STORAGE_CLASS = Kind("storage.k8s.io/v1", "StorageClass")
ROLE = Kind("rbac.authorization.k8s.io/v1", "Role")
ROLE_BINDING = Kind("rbac.authorization.k8s.io/v1", "RoleBinding")
CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition")
VALIDATING_WEBHOOKS = Kind("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")
MUTATING_WEBHOOKS = Kind("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration")

BUILT_IN = {kind.name: kind for kind in list(globals().values()) if isinstance(kind, Kind)}
CLUSTER_SCOPED = frozenset({NAMESPACE, NODE, VOLUME, STORAGE_CLASS, CRD, VALIDATING_WEBHOOKS, MUTATING_WEBHOOKS})

DEFAULT_CLASS_ANNOTATION = "storageclass.kubernetes.io/is-default-class"
