{{- define "tailrace.kafkaTriggers" -}}
{{- if or .Values.output.kafka.bootstrapServers (hasKey .Values.env "TAILRACE_OUTPUT_BOOTSTRAP_SERVERS") }}
  {{- fail "KEDA's Kafka scaler cannot see the lag across two clusters; set keda.prometheusUrl" }}
{{- end }}
{{- $pipeline := fromYaml .Values.pipeline }}
{{- $group := .Values.keda.metadata.consumerGroup | default (dig "input" "group" $pipeline.name $pipeline) }}
{{- if or (not (kindIs "string" $group)) (contains "${" (toString $group)) }}
  {{- fail "the chart cannot read the consumer group from the pipeline; set keda.metadata.consumerGroup" }}
{{- end }}
{{- $metadata := dict "bootstrapServers" .Values.kafka.bootstrapServers "consumerGroup" $group }}
{{- $_ := set $metadata "lagThreshold" (int .Values.keda.lagPerReplica | toString) }}
{{- $_ := set $metadata "offsetResetPolicy" "earliest" }}
{{- /* Given no topic, as under a pattern, the scaler adds up those in which the group has offsets. */}}
{{- $topic := dig "input" "topic" "" $pipeline }}
{{- $topics := kindIs "slice" $topic | ternary $topic (list $topic) }}
{{- if hasKey .Values.keda.metadata "topic" }}
  {{- $topics = list .Values.keda.metadata.topic }}
{{- else if contains "${" (join "," $topics) }}
  {{- fail "the chart cannot read the input topic from the pipeline; set keda.metadata.topic" }}
{{- end }}
{{- range $topic := $topics }}
- type: kafka
  metadata: {{ mergeOverwrite (empty $topic | ternary dict (dict "topic" (toString $topic))) $metadata $.Values.keda.metadata | toJson }}
{{- end }}
{{- end }}

{{- define "tailrace.prometheusTriggers" -}}
{{- if not (or .Values.serviceMonitor.enabled .Values.keda.metadata.query) }}
  {{- fail "keda.prometheusUrl needs serviceMonitor.enabled, or your own keda.metadata.query" }}
{{- end }}
{{- $metadata := dict "serverAddress" .Values.keda.prometheusUrl "threshold" (int .Values.keda.lagPerReplica | toString) }}
{{- /* Two pods can report one partition just after a rebalance. */}}
{{- $_ := set $metadata "query" (printf "sum(max by (topic, partition) (tailrace_consumer_lag{%s}))" (include "tailrace.series" .)) }}
{{- /* A lag that is missing is not zero. */}}
{{- $_ := set $metadata "ignoreNullValues" "false" }}
- type: prometheus
  metadata: {{ mergeOverwrite $metadata .Values.keda.metadata | toJson }}
{{- end }}

{{- if .Values.keda.enabled }}
{{- if include "tailrace.needsOneWorker" . }}
  {{- fail "one worker takes all of this pipeline's partitions, so more pods would only stand by; set keda.enabled=false" }}
{{- end }}
{{- if gt (int .Values.keda.minReplicas) (int .Values.keda.maxReplicas) }}
  {{- fail "keda.minReplicas is above keda.maxReplicas" }}
{{- end }}
{{- $triggers := empty .Values.keda.prometheusUrl | ternary "tailrace.kafkaTriggers" "tailrace.prometheusTriggers" }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ include "tailrace.name" . }}
  {{- include "tailrace.metadata" . | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: {{ include "tailrace.name" . }}}
  minReplicaCount: {{ int .Values.keda.minReplicas }}
  maxReplicaCount: {{ int .Values.keda.maxReplicas }}
  triggers:
    {{- range $trigger := include $triggers . | fromYamlArray }}
    {{- with $.Values.keda.authentication }}
      {{- $_ := set $trigger "authenticationRef" (dict "name" .) }}
    {{- end }}
    - {{ toJson $trigger }}
    {{- end }}
{{- end }}
