{{/* Short enough for a StatefulSet's labels. */}}
{{- define "tailrace.name" -}}
{{- ternary .Release.Name (printf "%s-tailrace" .Release.Name) (contains "tailrace" .Release.Name) | trunc 48 | trimSuffix "-" -}}
{{- end }}

{{/* A CronJob's name may have 52 characters. */}}
{{- define "tailrace.purgeName" -}}
{{ include "tailrace.name" . | trunc 46 | trimSuffix "-" }}-purge
{{- end }}

{{- define "tailrace.identity" -}}
app.kubernetes.io/name: tailrace
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Picks the workers, and not the pod of a purge. */}}
{{- define "tailrace.workers" -}}
{{ include "tailrace.identity" . }}
app.kubernetes.io/component: worker
{{- end }}

{{/* It ends with the labels, so that a template can add more. */}}
{{- define "tailrace.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "tailrace.identity" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
  helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Picks the series that the ServiceMonitor brings. */}}
{{- define "tailrace.series" -}}
{{ printf "job=%q, namespace=%q" (include "tailrace.name" .) .Release.Namespace }}
{{- end }}

{{/* A ConfigMap's key cannot hold a slash or a space, as a path can. */}}
{{- define "tailrace.fileKey" -}}
{{ regexReplaceAll "[^-._a-zA-Z0-9]" . "_" | trunc -200 }}-{{ sha256sum . | trunc 8 }}
{{- end }}

{{- define "tailrace.pipelineConfigMap" -}}
{{ include "tailrace.name" . }}-{{ list .Values.pipeline .Values.policy .Values.files .Values.plugins | toJson | sha256sum | trunc 10 }}
{{- end }}

{{/*
Of all that rolls the pods. A variable can be a rule's value. Workers read lookup files again, so those count
only with a purge, which must know that every worker has the new ones.
*/}}
{{- define "tailrace.checksum" -}}
{{ list .Values.pipeline .Values.policy .Values.files .Values.plugins .Values.env .Values.envFrom .Values.secrets .Values.wrapping (ternary .Values.lookupFiles dict .Values.purge.enabled) | toJson | sha256sum }}
{{- end }}

{{/* Files as a ConfigMap holds them: byte for byte, whatever their encoding. */}}
{{- define "tailrace.binaryData" -}}
binaryData:
  {{- range $path, $content := . }}
  {{ include "tailrace.fileKey" $path | quote }}: {{ b64enc $content | quote }}
  {{- end }}
{{- end }}

{{/* The same files as a volume lists them. */}}
{{- define "tailrace.fileItems" -}}
{{- range keys . | sortAlpha }}
- {key: {{ include "tailrace.fileKey" . | quote }}, path: {{ toJson . }}}
{{- end }}
{{- end }}
