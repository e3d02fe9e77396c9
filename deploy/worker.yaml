# For the management cluster, after management-rbac.yaml. Set the image and PREFECT_API_URL.
apiVersion: v1
kind: ConfigMap
metadata: {name: kube-teardown, namespace: kube-teardown}
data:
  PREFECT_API_URL: http://prefect-server.prefect.svc:4200/api
  PREFECT_WORKER_QUERY_SECONDS: "1"
  KUBE_TEARDOWN_ALLOW_EXEC: ""
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker, namespace: kube-teardown}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: kube-teardown, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kube-teardown, app.kubernetes.io/component: worker}
    spec:
      serviceAccountName: kube-teardown
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: worker
          image: kube-teardown
          envFrom: [{configMapRef: {name: kube-teardown}}]
          resources:
            requests: {cpu: 500m, memory: 2Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes: [{name: tmp, emptyDir: {}}]
---
# Turns `kubectl delete` of a record into the event that the workers' trigger waits for.
apiVersion: apps/v1
kind: Deployment
metadata: {name: watcher, namespace: kube-teardown}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: kube-teardown, app.kubernetes.io/component: watcher}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kube-teardown, app.kubernetes.io/component: watcher}
    spec:
      serviceAccountName: kube-teardown
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: watcher
          image: kube-teardown
          command: [teardown, serve, --watch-only, --max-clusters, "10"]
          envFrom: [{configMapRef: {name: kube-teardown}}]
          resources:
            requests: {cpu: 50m, memory: 256Mi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes: [{name: tmp, emptyDir: {}}]
