# kind creates whatever this file holds. Pod networking needs no object: /usr/local/bin/boot sets it up.
apiVersion: v1
kind: ConfigMap
metadata: {name: pod-network, namespace: kube-system}
data:
  routes: The node with address x.y.z.N owns 10.244.N.0/24, whatever its spec.podCIDR says.
