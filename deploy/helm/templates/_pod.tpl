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
              {{- include "tailrace.fileItems" .Values.files | trim | nindent 14 }}
        {{- with .Values.lookupFiles }}
        - configMap:
            name: {{ include "tailrace.name" $ }}-lookups
            items:
              {{- include "tailrace.fileItems" . | trim | nindent 14 }}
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
resources: {{ toJson .Values.resources }}
{{- end }}

{{/* It ends with the environment, so that a template can add more. */}}
{{- define "tailrace.container" -}}
{{ include "tailrace.image" . }}
command: [tailrace]
volumeMounts:
  # The whole folder: a file that is mounted by subPath is never updated.
  - {name: pipeline, mountPath: /etc/tailrace/pipeline, readOnly: true}
  - {name: scratch, mountPath: /tmp}
  {{- if .Values.secrets }}
  - {name: secrets, mountPath: /etc/tailrace/secrets, readOnly: true}
  {{- end }}
  {{- range $index, $name := .Values.secretFiles }}
  - {name: secret-files-{{ $index }}, mountPath: /etc/tailrace/secret-files/{{ $name }}, readOnly: true}
  {{- end }}
  {{- range .Values.extraVolumeMounts }}
  - {{ toJson . }}
  {{- end }}
env:
  {{- include "tailrace.environment" . | trim | nindent 2 }}
{{- end }}

{{- define "tailrace.environment" -}}
{{- $variables := dict "TAILRACE_BOOTSTRAP_SERVERS" .Values.kafka.bootstrapServers }}
{{- with .Values.schemaRegistryUrl }}
  {{- $_ := set $variables "TAILRACE_SCHEMA_REGISTRY_URL" . }}
{{- end }}
{{- if .Values.secrets }}
  {{- $_ := set $variables "TAILRACE_SECRETS_DIR" "/etc/tailrace/secrets" }}
{{- end }}
{{- range $name, $value := .Values.kafka.properties }}
  {{- $_ := set $variables (printf "TAILRACE_KAFKA__%s" (upper $name | replace "." "_")) $value }}
{{- end }}
{{- range $name, $_ := .Values.env }}
  {{- if or (hasKey $variables (upper $name)) (regexMatch "^TAILRACE_(INSTANCE_ID|HTTP_PORT)$" (upper $name)) }}
    {{- fail (printf "env.%s is set by the chart; leave it out of env" $name) }}
  {{- end }}
{{- end }}
{{- range $name, $value := merge $variables .Values.env }}
  {{- if regexMatch "^TAILRACE_.*(SECRET|PASSWORD|PASSPHRASE|TOKEN|KEY_PEM|USER_INFO)$" (upper $name) }}
    {{- fail (printf "%s would be visible in the pod's spec; make it a key of a Secret, and list that under `secrets`" $name) }}
  {{- end }}
  {{- /* Kubernetes expands $(NAME), and reads $$ as one dollar. */}}
- {name: {{ quote $name }}, value: {{ replace "$" "$$" $value | toJson }}}
{{- end }}
{{- end }}
