{{- if .Values.rewrap.enabled }}
{{- $args := concat (list "keys" "/etc/tailrace/pipeline/pipeline.yaml" "--rewrap" "--yes") .Values.rewrap.flags }}
{{- $spec := include "tailrace.job" (dict "root" . "name" "rewrap" "args" $args "resources" .Values.rewrap.resources "deadlineSeconds" .Values.rewrap.deadlineSeconds) }}
# Named for its contents, so it runs once for each change of the settings.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "tailrace.name" . | trunc 46 | trimSuffix "-" }}-rewrap-{{ sha256sum $spec | trunc 8 }}
  {{- include "tailrace.metadata" . | nindent 2 }}
    app.kubernetes.io/component: rewrap
spec:
  {{- $spec | nindent 2 }}
{{- end }}
