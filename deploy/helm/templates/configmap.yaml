apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tailrace.name" . }}
  {{- include "tailrace.metadata" . | nindent 2 }}
data:
  pipeline.yaml: {{ toJson .Values.pipeline }}
{{- with merge dict .Values.files .Values.lookupFiles }}
# Byte for byte, whatever their encoding.
binaryData:
  {{- range $path, $content := . }}
  {{ include "tailrace.fileKey" $path | quote }}: {{ b64enc $content | quote }}
  {{- end }}
{{- end }}
