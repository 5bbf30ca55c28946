{{- if and .Values.purge.schedule (not .Values.purge.enabled) }}
  {{- fail "purge.schedule would never run; set purge.enabled too, or leave the schedule out" }}
{{- end }}
{{- if .Values.purge.enabled }}
{{- $args := concat (list "purge" "/etc/tailrace/pipeline/pipeline.yaml" "--yes") .Values.purge.flags }}
{{- $spec := include "tailrace.job" (dict "root" . "name" "purge" "args" $args "resources" .Values.purge.resources "deadlineSeconds" .Values.purge.deadlineSeconds) }}
{{- if .Values.purge.schedule }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "tailrace.purgeName" . }}
  {{- include "tailrace.metadata" . | nindent 2 }}
    app.kubernetes.io/component: purge
spec:
  schedule: {{ quote .Values.purge.schedule }}
  timeZone: {{ quote .Values.purge.timeZone }}
  concurrencyPolicy: Forbid
  # Their logs hold the receipts.
  successfulJobsHistoryLimit: {{ int .Values.purge.history }}
  failedJobsHistoryLimit: {{ int .Values.purge.history }}
  jobTemplate:
    metadata:
      labels:
        {{- include "tailrace.identity" . | nindent 8 }}
        app.kubernetes.io/component: purge
    spec:
      {{- $spec | nindent 6 }}
{{- else }}
# Named for its contents, so it runs once for each version of the pipeline. As a hook it would run at every
# upgrade, and hold that up.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "tailrace.purgeName" . }}-{{ sha256sum $spec | trunc 8 }}
  {{- include "tailrace.metadata" . | nindent 2 }}
    app.kubernetes.io/component: purge
spec:
  {{- $spec | nindent 2 }}
{{- end }}
{{- end }}
