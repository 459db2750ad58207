# Trains once, on a cluster that lasts as long as the job, under KubeRay 1.6 or later. See docs/clusters.md.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: fleetrisk-train
spec:
  entrypoint: python /opt/fleetrisk/jobs/train.py /etc/fleetrisk/fleet.yaml
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  backoffLimit: 1  # the second try resumes from the fits that the first finished
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: {mode: token}  # KubeRay makes the token, and gives it to the nodes and the submitter
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers:
            - name: head
              image: fleetrisk-ray:0.1.0
              envFrom:
                - secretRef: {name: fleetrisk-s3}
              resources:
                limits: {cpu: "2", memory: 16Gi}
              volumeMounts:
                - {name: config, mountPath: /etc/fleetrisk, readOnly: true}
          volumes:
            - name: config
              configMap: {name: fleetrisk-config}
    # Workers get their data from the head, and need no credentials.
    workerGroupSpecs:
      - groupName: cpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: fleetrisk-ray:0.1.0
                resources:
                  limits: {cpu: "8", memory: 16Gi}
      - groupName: gpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 1
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: fleetrisk-ray:0.1.0
                resources:
                  limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
