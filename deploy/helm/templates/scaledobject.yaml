{{- if .Values.keda.enabled }}
{{- $pipeline := fromYaml .Values.pipeline }}
{{- $group := .Values.keda.metadata.consumerGroup | default (dig "input" "group" $pipeline.name $pipeline) }}
{{- if or (not (kindIs "string" $group)) (contains "${" (toString $group)) }}
  {{- fail "the chart cannot read the consumer group from the pipeline; set keda.metadata.consumerGroup" }}
{{- end }}
{{- if gt (int .Values.keda.minReplicas) (int .Values.keda.maxReplicas) }}
  {{- fail "keda.minReplicas is above keda.maxReplicas" }}
{{- end }}
{{- $metadata := dict "bootstrapServers" .Values.kafka.bootstrapServers "consumerGroup" $group }}
{{- $_ := set $metadata "lagThreshold" (int .Values.keda.lagPerReplica | toString) }}
{{- $_ := set $metadata "offsetResetPolicy" "earliest" }}
{{- /* Given no topic, the scaler adds up those in which the group has offsets: none, while it is new. */}}
{{- $topic := dig "input" "topic" "" $pipeline }}
{{- $topics := kindIs "slice" $topic | ternary $topic (list $topic) }}
{{- if hasKey .Values.keda.metadata "topic" }}
  {{- $topics = list .Values.keda.metadata.topic }}
{{- else if contains "${" (join "," $topics) }}
  {{- fail "the chart cannot read the input topic from the pipeline; set keda.metadata.topic" }}
{{- end }}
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
    {{- range $topic := $topics }}
    - type: kafka
      metadata:
        {{- mergeOverwrite (dict "topic" (toString $topic)) $metadata $.Values.keda.metadata | toYaml | nindent 8 }}
      {{- with $.Values.keda.authentication }}
      authenticationRef: {name: {{ quote . }}}
      {{- end }}
    {{- end }}
{{- end }}
