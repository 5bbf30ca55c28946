{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tailrace.name" . }}-dashboard
  {{- include "tailrace.metadata" . | nindent 2 }}
    {{- with .Values.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  tailrace.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
