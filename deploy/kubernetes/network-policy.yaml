# Whoever reaches the scheduler or a worker can run code there, so only the job and the operator may.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dimbal
spec:
  podSelector:
    matchLabels: {dask.org/cluster-name: dimbal}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {dask.org/cluster-name: dimbal}
        - podSelector:
            matchLabels: {app.kubernetes.io/name: dimbal-nightly}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: dask-operator}
          podSelector:
            matchLabels: {app.kubernetes.io/name: dask-kubernetes-operator}
