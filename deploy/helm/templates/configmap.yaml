# Each version of the pipeline has a ConfigMap of its own, which outlives the upgrade. So a pod that restarts
# before the rollout has reached it keeps its version, and a bad version cannot stop every worker.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tailrace.pipelineConfigMap" . }}
  {{- include "tailrace.metadata" . | nindent 2 }}
    app.kubernetes.io/component: pipeline
  annotations:
    helm.sh/resource-policy: keep
immutable: true
data:
  pipeline.yaml: {{ toJson .Values.pipeline }}
  {{- with .Values.policy }}
  policy.yaml: {{ toJson . }}
  {{- end }}
  {{- range $name, $source := .Values.plugins }}
  {{ $name }}.py: {{ toJson $source }}
  {{- end }}
{{- with .Values.files }}
{{ include "tailrace.binaryData" . }}
{{- end }}
{{- with .Values.lookupFiles }}
---
# This one keeps its name, so that a change reaches the running workers.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tailrace.name" $ }}-lookups
  {{- include "tailrace.metadata" $ | nindent 2 }}
{{ include "tailrace.binaryData" . }}
{{- end }}
