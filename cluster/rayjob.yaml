# kubectl apply -f cluster/rayjob.yaml, after pushing the image and creating the secret `raysearch` with
# RAYSEARCH_STORAGE, RAYSEARCH_STUDY_URL, MLFLOW_TRACKING_URI and the AWS_* variables. Its service is ClusterIP.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: ccs-race
spec:
  entrypoint: raysearch tune ccs-race
  backoffLimit: 5 # each retry resumes the search
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers:
            - name: head
              image: raysearch:latest
              envFrom: [{secretRef: {name: raysearch}}]
              resources:
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 1
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: raysearch:latest
                envFrom: [{secretRef: {name: raysearch}}]
                resources:
                  limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
