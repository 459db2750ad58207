# Builds and scores each night, under the Kubeflow Spark Operator with its webhook on. See docs/clusters.md.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: ScheduledSparkApplication
metadata:
  name: fleetrisk-nightly
spec:
  schedule: "30 2 * * *"
  concurrencyPolicy: Forbid
  successfulRunHistoryLimit: 7
  failedRunHistoryLimit: 7
  template:
    type: Python
    pythonVersion: "3"
    mode: cluster
    sparkVersion: 4.3.0
    image: fleetrisk-spark:0.1.0
    mainApplicationFile: local:///opt/fleetrisk/jobs/nightly.py
    arguments: [/etc/fleetrisk/fleet.yaml]
    sparkConf:
      spark.ui.enabled: "false"
      spark.authenticate: "true"
      spark.network.crypto.enabled: "true"
    # A rerun is always safe.
    restartPolicy:
      type: OnFailure
      onFailureRetries: 2
      onFailureRetryInterval: 120
      onSubmissionFailureRetries: 2
      onSubmissionFailureRetryInterval: 120
    volumes:
      - name: config
        configMap: {name: fleetrisk-config}
    driver:
      cores: 2
      memory: 4g
      memoryOverhead: 4g
      serviceAccount: fleetrisk
      envFrom:
        - secretRef: {name: fleetrisk-s3}
      volumeMounts:
        - {name: config, mountPath: /etc/fleetrisk, readOnly: true}
    executor:
      instances: 4
      cores: 4
      memory: 4g
      memoryOverhead: 8g  # pings are read and summed in Python
      envFrom:
        - secretRef: {name: fleetrisk-s3}
