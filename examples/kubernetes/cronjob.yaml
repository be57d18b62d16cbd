# First:
#   kubectl create configmap housekeep --from-file=housekeep.yaml
#   kubectl create secret generic housekeep --from-env-file=secrets.env   # the policy's ${VARIABLES}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: housekeep
spec:
  schedule: "30 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      activeDeadlineSeconds: 10800
      # Running again is safe, and finishes what a failed or busy run left.
      backoffLimit: 1
      podFailurePolicy:
        rules:
          # An invalid policy or a refusal needs a person.
          - action: FailJob
            onExitCodes: {containerName: housekeep, operator: In, values: [2, 3]}
      template:
        spec:
          restartPolicy: Never
          terminationGracePeriodSeconds: 120
          automountServiceAccountToken: false
          containers:
            - name: housekeep
              image: housekeep # your own, from the Dockerfile beside this file
              args: [apply, -c, /etc/housekeep/housekeep.yaml, --max-runtime, 2h]
              envFrom:
                - secretRef: {name: housekeep}
              resources:
                requests: {cpu: 500m, memory: 512Mi}
              securityContext:
                runAsNonRoot: true
                runAsUser: 65532
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
              volumeMounts:
                - {name: policy, mountPath: /etc/housekeep, readOnly: true}
                # Reconcile spills keys here.
                - {name: tmp, mountPath: /tmp}
          volumes:
            - name: policy
              configMap: {name: housekeep}
            - name: tmp
              emptyDir: {}
