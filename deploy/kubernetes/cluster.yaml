# Needs the Dask operator. Replace the image with your own build of deploy/Dockerfile.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: dimbal
spec:
  scheduler:
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true}
      containers:
        - name: scheduler
          image: dimbal:0.1.0
          args: [dask, scheduler]
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          readinessProbe:
            httpGet: {port: http-dashboard, path: /health}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: dimbal
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
  worker:
    replicas: 4
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true}
      containers:
        - name: worker
          image: dimbal:0.1.0
          args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "4", --memory-limit, 8GiB]
          envFrom: [{secretRef: {name: dimbal-storage}}]
          resources:
            requests: {cpu: "4", memory: 8Gi}
            limits: {memory: 8Gi}
