{{/* What the pods of the workers and of a purge have in common. */}}

{{- define "tailrace.pod" -}}
serviceAccountName: {{ include "tailrace.name" . }}
automountServiceAccountToken: false
# A Service named tailrace-http would otherwise set TAILRACE_HTTP_PORT.
enableServiceLinks: false
terminationGracePeriodSeconds: {{ int .Values.terminationGracePeriodSeconds }}
securityContext:
  {{- merge (dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault")) (.Values.podSecurityContext | default dict) | toYaml | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field := list "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
{{- with get $.Values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
volumes:
  - name: pipeline
    projected:
      sources:
        - configMap:
            name: {{ include "tailrace.pipelineConfigMap" . }}
            items:
              - {key: pipeline.yaml, path: pipeline.yaml}
              {{- if .Values.policy }}
              - {key: policy.yaml, path: policy.yaml}
              {{- end }}
              {{- include "tailrace.fileItems" .Values.files | trim | nindent 14 }}
        {{- with .Values.lookupFiles }}
        - configMap:
            name: {{ include "tailrace.name" $ }}-lookups
            items:
              {{- include "tailrace.fileItems" . | trim | nindent 14 }}
        {{- end }}
  {{- with .Values.plugins }}
  - name: plugins
    projected:
      sources:
        - configMap:
            name: {{ include "tailrace.pipelineConfigMap" $ }}
            items:
              {{- range $name, $_ := . }}
              - {key: {{ $name }}.py, path: {{ $name }}.py}
              {{- end }}
  {{- end }}
  - name: scratch
    emptyDir: {}
  {{- with .Values.secrets }}
  - name: secrets
    projected:
      sources:
        {{- range . }}
        - secret: {name: {{ quote . }}}
        {{- end }}
  {{- end }}
  {{- range $index, $name := .Values.secretFiles }}
  - name: secret-files-{{ $index }}
    secret: {secretName: {{ quote $name }}}
  {{- end }}
  {{- if .Values.wrapping.vault.role }}
  - name: vault-login
    projected:
      sources:
        - serviceAccountToken:
            path: token
            {{- with .Values.wrapping.vault.audience }}
            audience: {{ quote . }}
            {{- end }}
  {{- end }}
  {{- range .Values.extraVolumes }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "tailrace.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* The resources of one worker and its state, times the number of workers in a pod. */}}
{{- define "tailrace.workerResources" -}}
{{- $resources := deepCopy (.Values.resources | default dict) }}
{{- $limit := dig "memory" "" ($resources.limits | default dict) | toString }}
{{- $stateMib := include "tailrace.stateMib" . }}
{{- if and $stateMib (regexMatch "^[0-9.]+[MG]i$" $limit) }}
  {{- $mib := mulf (regexFind "^[0-9.]+" $limit) (hasSuffix "Gi" $limit | ternary 1024 1) }}
  {{- $_ := set $resources.limits "memory" (printf "%dMi" (addf $mib $stateMib | int)) }}
{{- end }}
{{- range $amounts := pick $resources "requests" "limits" }}
  {{- range $name, $amount := pick ($amounts | default dict) "cpu" "memory" }}
    {{- $text := toJson $amount | trimAll `"` }}
    {{- with regexFind "^[0-9.]+" $text }}
      {{- $_ := set $amounts $name (print (mulf . $.Values.workers | toJson) (trimPrefix . $text)) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- toJson $resources }}
{{- end }}

{{/* It ends with the environment, so that a template can add more. */}}
{{- define "tailrace.container" -}}
{{ include "tailrace.image" . }}
command: [tailrace]
workingDir: /etc/tailrace
volumeMounts:
  # The whole folder: a file that is mounted by subPath is never updated.
  - {name: pipeline, mountPath: /etc/tailrace/pipeline, readOnly: true}
  - {name: scratch, mountPath: /tmp}
  {{- if .Values.plugins }}
  - {name: plugins, mountPath: /etc/tailrace/plugins, readOnly: true}
  {{- end }}
  {{- if .Values.secrets }}
  - {name: secrets, mountPath: /etc/tailrace/secrets, readOnly: true}
  {{- end }}
  {{- range $index, $name := .Values.secretFiles }}
  - {name: secret-files-{{ $index }}, mountPath: /etc/tailrace/secret-files/{{ $name }}, readOnly: true}
  {{- end }}
  {{- if .Values.wrapping.vault.role }}
  - {name: vault-login, mountPath: /var/run/vault-login, readOnly: true}
  {{- end }}
  {{- range .Values.extraVolumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- with .Values.envFrom }}
envFrom: {{ toJson . }}
{{- end }}
env:
  {{- include "tailrace.environment" . | trim | nindent 2 }}
{{- end }}
