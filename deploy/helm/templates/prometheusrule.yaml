{{- if .Values.prometheusRule.enabled }}
{{- if not .Values.serviceMonitor.enabled }}
  {{- fail "prometheusRule needs serviceMonitor.enabled: the alerts select the job that it creates" }}
{{- end }}
{{- $release := printf "job=%q, namespace=%q" (include "tailrace.name" .) .Release.Namespace }}
{{- $rules := .Files.Get "files/alerts.yaml" | replace `job="tailrace"` $release | fromYaml }}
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
