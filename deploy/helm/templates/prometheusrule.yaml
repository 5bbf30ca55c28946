{{- if .Values.prometheusRule.enabled }}
{{- if not .Values.serviceMonitor.enabled }}
  {{- fail "prometheusRule needs serviceMonitor.enabled: the alerts select the job that it creates" }}
{{- end }}
{{- $purges := printf `job_name=~"%s-[0-9a-f]+", namespace=%q` (include "tailrace.purgeName" .) .Release.Namespace }}
{{- $rules := .Files.Get "files/alerts.yaml" | replace `job="tailrace"` (include "tailrace.series" .) | replace `job_name=~"tailrace-purge-.+"` $purges | fromYaml }}
{{- with .Values.prometheusRule.runbookUrl }}
  {{- range $rule := (first $rules.groups).rules }}
    {{- $_ := set $rule.annotations "runbook_url" (printf "%s#%s" $.Values.prometheusRule.runbookUrl (lower $rule.alert)) }}
  {{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "tailrace.name" . }}
  {{- include "tailrace.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
