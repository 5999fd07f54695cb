apiVersion: batch/v1
kind: CronJob
metadata:
  name: dimbal-nightly
spec:
  schedule: "0 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 5  # each retry resumes
      activeDeadlineSeconds: 21600
      podFailurePolicy:
        rules:  # the first that matches applies
          - action: Ignore  # a pre-empted or evicted pod also exits 143, and is retried
            onPodConditions: [{type: DisruptionTarget, status: "True"}]
          - action: FailJob  # `dimbal cancel`
            onExitCodes: {operator: In, values: [143]}
          - action: FailJob  # a bug, a bad job, bad data, a failed gate or a broken bound would only fail again
            onExitCodes: {operator: In, values: [1, 2, 3, 5]}
      template:
        metadata:
          labels: {app.kubernetes.io/name: dimbal-nightly}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext: {runAsNonRoot: true}
          containers:
            - name: dimbal
              image: dimbal:0.1.0
              args:
                - sh
                - /etc/dimbal/daily.sh
                - /etc/dimbal/nightly.toml
                - s3://lake/transactions
                - s3://lake/dimbal
                - --scheduler=tcp://dimbal-scheduler:8786
                - --log-format=json
              envFrom: [{secretRef: {name: dimbal-storage}}]
              volumeMounts: [{name: job, mountPath: /etc/dimbal, readOnly: true}]
              resources:
                requests: {cpu: "1", memory: 2Gi}
          volumes: [{name: job, configMap: {name: dimbal-job}}]
