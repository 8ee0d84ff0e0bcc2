# A Dask scheduler, CPU workers, and GPU workers, one a card. The nodes need NVIDIA's device plugin.
# Push the image of the Dockerfile, put its name below, and set in the config:
#
#   dask: {address: "tcp://tcdf-scheduler:8786"}
#
# The pod's memory limit is the only one. Dask's default is its threads' share of the node's cores.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tcdf-scheduler
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels: {app: tcdf, role: scheduler}
  template:
    metadata:
      labels: {app: tcdf, role: scheduler}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true}
      containers:
        - name: scheduler
          image: tcdf:0.2.0
          args: [dask, scheduler, --no-dashboard]
          ports:
            - containerPort: 8786
          readinessProbe:
            tcpSocket: {port: 8786}
          resources:
            # The prepared panel passes through the scheduler on its way to the workers.
            requests: {cpu: 500m, memory: 4Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: tcdf-scheduler
spec:
  selector: {app: tcdf, role: scheduler}
  ports:
    - port: 8786
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tcdf-cpu-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app: tcdf, role: cpu-worker}
  template:
    metadata:
      labels: {app: tcdf, role: cpu-worker}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true}
      containers:
        - name: worker
          image: tcdf:0.2.0
          args: [dask, worker, "tcp://tcdf-scheduler:8786", --nthreads, "4", --memory-limit, "0", --no-dashboard]
          envFrom:
            # The lake's credentials, since workers read its files.
            - secretRef: {name: tcdf-lake, optional: true}
          resources:
            requests: {cpu: "4", memory: 8Gi}
            limits: {memory: 16Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tcdf-gpu-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app: tcdf, role: worker}
  template:
    metadata:
      labels: {app: tcdf, role: worker}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: worker
          image: tcdf:0.2.0
          # The pod sees only its own card, and GPU=1 gives that card one batch at a time.
          args: [dask, worker, "tcp://tcdf-scheduler:8786", --nthreads, "1", --memory-limit, "0", --resources, GPU=1, --no-dashboard]
          envFrom:
            - secretRef: {name: tcdf-lake, optional: true}
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {memory: 16Gi, nvidia.com/gpu: 1}
---
# Whoever reaches a Dask port can run code there. Label the pod that runs the flow `app: tcdf` too.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tcdf-dask
spec:
  podSelector:
    matchExpressions:
      - {key: app, operator: In, values: [tcdf]}
      - {key: role, operator: In, values: [scheduler, cpu-worker, worker]}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: tcdf}
