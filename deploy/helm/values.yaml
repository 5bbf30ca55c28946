image:
  repository: tailrace
  tag: ""  # Empty for the chart's appVersion. It may end in @sha256:…
  pullPolicy: IfNotPresent
  pullSecrets: []  # Names of Secrets.

# The pipeline file, as text: --set-file pipeline=orders.yaml. A change rolls the pods.
pipeline: |
  name: tailrace-example
  input:
    topic: sensors.raw
  steps:
    - field_remover:
        keep: {names: [timestamp, temperature, pressure]}
  key: drop
  headers: drop
  outputs:
    - topic: sensors.example

# The policy that the workers are held to, as text: --set-file policy=policy.yaml. A change rolls the pods.
policy: ""

# Files that the pipeline names, by their paths from it: --set-file 'lookupFiles.sites\.csv=sites.csv'
lookupFiles: {}  # Running workers read these again, so a change rolls the pods only under `purge`.
files: {}  # Such as Avro schemas and included steps. A change rolls the pods.

# Python modules with your own SQL functions: --set-file plugins.shop=shop.py. A change rolls the pods.
plugins: {}

kafka:
  bootstrapServers: kafka:9092
  properties: {}  # Of librdkafka, as text: {security.protocol: SASL_SSL, session.timeout.ms: "30000"}
schemaRegistryUrl: ""

# A second cluster and registry, for the outputs. They take no property from the first.
output:
  kafka:
    bootstrapServers: ""
    properties: {}
  schemaRegistryUrl: ""

# The servers that lookups ask: {stock: "https://stock.example.org"}. A URL with a password belongs in a
# Secret, as TAILRACE_CONNECTIONS__NAME.
connections: {}

# Other settings, and the ${VARIABLES} of the pipeline, as text: {TAILRACE_LOG_LEVEL: debug}
env: {}
# More of them, from existing ConfigMaps and Secrets: [{secretRef: {name: salts}}]
envFrom: []

# Existing Secrets whose keys are settings, such as TAILRACE_HASH_SECRET, TAILRACE_PREVIOUS_HASH_SECRETS,
# TAILRACE_WRAPPING_SECRET or TAILRACE_KAFKA__SASL_PASSWORD.
secrets: []
# Existing Secrets of other files, such as certificates. Each is mounted at /etc/tailrace/secret-files/NAME.
secretFiles: []

# A key in AWS KMS or Vault, in place of TAILRACE_WRAPPING_SECRET. KMS takes the role of `serviceAccount`.
wrapping:
  key: ""  # aws-kms://ARN or hcvault://MOUNT/NAME
  previousKey: ""  # The one that a rewrap leaves. A previous secret belongs under `secrets`.
  vault:
    address: ""
    role: ""  # With it, the pods sign in with their service account.
    authMount: kubernetes
    audience: ""  # Of the account's token, if the role demands one.

# Whether a worker creates the output topics that are missing, and each computed topic as records name it.
createTopics: false

# The number of pods, and of workers in each. Workers beyond the number of input partitions stand by.
replicas: 1
workers: 1

# For each worker: a pod gets the CPU and the memory times `workers`.
# A worker keeps one core busy, and stays near 140 MiB without lookup tables. It has no CPU limit, since
# Kafka's client compresses on threads of its own.
resources:
  requests: {cpu: 1, memory: 512Mi}
  limits: {memory: 512Mi}

# Time for a worker to finish its commit, even on a slow broker, and to leave its group.
terminationGracePeriodSeconds: 90

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}  # What your Prometheus selects by, such as {release: kube-prometheus-stack}.

# The alerts of files/alerts.yaml, for this release. Needs the ServiceMonitor.
prometheusRule:
  enabled: false
  labels: {}
  runbookUrl: ""  # Where your team reads docs/runbook.md.

# A ConfigMap for Grafana's dashboard sidecar. It shows every pipeline, so one release is enough.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# Scales on the consumer group's lag, in place of `replicas`. Needs KEDA.
keda:
  enabled: false
  minReplicas: 1
  maxReplicas: 8
  lagPerReplica: 100000
  prometheusUrl: ""  # Where to ask for the lag, in place of Kafka. A second cluster needs this.
  authentication: ""  # The name of a TriggerAuthentication.
  metadata: {}  # More of the scaler's parameters, as text: {sasl: scram_sha512, tls: enable}

# A Job that runs `tailrace purge --yes` once every worker has the new pipeline. It erases for good.
purge:
  enabled: false
  schedule: ""  # Such as "0 3 * * *". A CronJob then takes the Job's place, and never overlaps itself.
  timeZone: Etc/UTC
  history: 7  # How many of the CronJob's finished runs stay, with their logs.
  flags: []  # Such as [--json, --wait].
  deadlineSeconds: 21600  # For the rollout and the purge together.
  resources: {}  # Empty for those of one worker.

# A Job that runs `tailrace keys --rewrap --yes` once every worker has the new wrapping.
rewrap:
  enabled: false
  flags: []  # Such as [--wait].
  deadlineSeconds: 21600  # For the rollout and the rewrap together.
  resources: {}  # Empty for those of one worker.

serviceAccount:
  annotations: {}  # Such as the IAM role for Amazon MSK: {eks.amazonaws.com/role-arn: "arn:aws:iam::…"}

podAnnotations: {}
podLabels: {}
# Set these to null where the cluster picks the ids, as OpenShift does.
podSecurityContext:
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []

# For lookup files that are too large for a ConfigMap, or that something else keeps up to date.
extraVolumes: []
extraVolumeMounts: []
