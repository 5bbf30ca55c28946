{{/* The settings that the values give, as a container's `env`. */}}
{{- define "tailrace.environment" -}}
{{- $variables := dict }}
{{- range $prefix, $side := dict "TAILRACE" .Values "TAILRACE_OUTPUT" .Values.output }}
  {{- with $side.kafka.bootstrapServers }}
    {{- $_ := set $variables (print $prefix "_BOOTSTRAP_SERVERS") . }}
  {{- end }}
  {{- range $name, $value := $side.kafka.properties }}
    {{- $_ := set $variables (print $prefix "_KAFKA__" (upper $name | replace "." "_")) $value }}
  {{- end }}
  {{- with $side.schemaRegistryUrl }}
    {{- $_ := set $variables (print $prefix "_SCHEMA_REGISTRY_URL") . }}
  {{- end }}
{{- end }}
{{- range $name, $url := .Values.connections }}
  {{- $_ := set $variables (print "TAILRACE_CONNECTIONS__" (upper $name)) $url }}
{{- end }}
{{- with .Values.wrapping }}
  {{- range $name, $value := dict "TAILRACE_WRAPPING_KEY" .key "TAILRACE_PREVIOUS_WRAPPING_KEY" .previousKey "VAULT_ADDR" .vault.address }}
    {{- if $value }}
      {{- $_ := set $variables $name $value }}
    {{- end }}
  {{- end }}
  {{- if .vault.role }}
    {{- $_ := set $variables "TAILRACE_VAULT_ROLE" .vault.role }}
    {{- $_ := set $variables "TAILRACE_VAULT_AUTH_MOUNT" .vault.authMount }}
    {{- $_ := set $variables "TAILRACE_VAULT_JWT_FILE" "/var/run/vault-login/token" }}
  {{- end }}
{{- end }}
{{- if .Values.secrets }}
  {{- $_ := set $variables "TAILRACE_SECRETS_DIR" "/etc/tailrace/secrets" }}
{{- end }}
{{- if .Values.policy }}
  {{- $_ := set $variables "TAILRACE_POLICY" "/etc/tailrace/pipeline/policy.yaml" }}
{{- end }}
{{- with .Values.plugins }}
  {{- /* As a package in the working folder, so that email.py cannot take the place of Python's own. */}}
  {{- $_ := set $variables "TAILRACE_PLUGINS" (print "plugins." (keys . | sortAlpha | join ",plugins.")) }}
{{- end }}
{{- range $name, $_ := .Values.env }}
  {{- if eq (upper $name) "TAILRACE_WORKERS" }}
    {{- fail (printf "set `workers` in place of env.%s, so that the pod's resources follow" $name) }}
  {{- else if or (hasKey $variables (upper $name)) (regexMatch "^TAILRACE_(INSTANCE_ID|HTTP_PORT)$" (upper $name)) }}
    {{- fail (printf "env.%s is set by the chart; leave it out of env" $name) }}
  {{- end }}
{{- end }}
{{- range $name, $value := merge $variables .Values.env }}
  {{- if has (upper $name) (list "VAULT_TOKEN" "AWS_SECRET_ACCESS_KEY" "AWS_SESSION_TOKEN") }}
    {{- fail (printf "%s would be visible in the pod's spec; make it a key of a Secret, and list that under `envFrom`" $name) }}
  {{- else if include "tailrace.isSecret" (dict "name" (upper $name) "value" $value) }}
    {{- fail (printf "%s would be visible in the pod's spec; make it a key of a Secret, and list that under `secrets`" $name) }}
  {{- end }}
  {{- /* Kubernetes expands $(NAME), and reads $$ as one dollar. */}}
- {name: {{ quote $name }}, value: {{ replace "$" "$$" $value | toJson }}}
{{- end }}
{{- end }}

{{/* Not empty if a setting's name or its value shows that it holds a secret. */}}
{{- define "tailrace.isSecret" -}}
{{- $byName := regexMatch "(SECRETS?|PASSWORD|PASSPHRASE|TOKEN|KEY_PEM|USER_INFO)$|^TAILRACE_CONNECTION_HEADERS" .name }}
{{- $byName = and $byName (not (hasPrefix "TAILRACE_CONNECTIONS__" .name)) }}
{{- /* Only PostgreSQL's URLs may name a user: elsewhere that is often a token. */}}
{{- $inAddress := regexMatch `(?i)://[^/:]*:.*@|(https?|rediss?)://[^/]*@` .value }}
{{- $inParameter := regexMatch `(?i)(password|secret|token|api[-_]?key|signature)(\s*=|"\s*:)|[?&](key|sig|auth)=` .value }}
{{- if and (hasPrefix "TAILRACE_" .name) (or $byName $inAddress $inParameter) }}true{{ end }}
{{- end }}
