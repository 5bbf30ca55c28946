{{/* The `by` of each step with state, as a JSON list. An included file is a list of steps. */}}
{{- define "tailrace.stateKeys" -}}
{{- $pipeline := fromYaml .Values.pipeline }}
{{- $steps := $pipeline.steps | default list }}
{{- range $pipeline.outputs }}
  {{- $steps = concat $steps (.steps | default list) }}
{{- end }}
{{- range $name, $text := .Values.files }}
  {{- if regexMatch `\.ya?ml$` $name }}
    {{- $steps = concat $steps (fromYamlArray $text) }}
  {{- end }}
{{- end }}
{{- $keys := list }}
{{- range $step := $steps }}
  {{- if kindIs "map" $step }}
    {{- range $options := pick $step "dedupe" "previous" "aggregate" }}
      {{- $by := $options.by | default list }}
      {{- if kindIs "map" $by }}{{ $by = values $by }}{{ else if kindIs "string" $by }}{{ $by = list $by }}{{ end }}
      {{- $keys = append $keys $by }}
    {{- end }}
  {{- end }}
{{- end }}
{{- toJson $keys }}
{{- end }}

{{/* Not empty if the pipeline's state is not divided by partition, so that one worker takes all the input. */}}
{{- define "tailrace.needsOneWorker" -}}
{{- $pipeline := fromYaml .Values.pipeline }}
{{- $topic := dig "input" "topic" list $pipeline }}
{{- $isOneTopic := or (kindIs "string" $topic) (eq (len $topic) 1) }}
{{- $mayPartition := ne (dig "state" "partitioned" true $pipeline | toString) "false" }}
{{- range $by := include "tailrace.stateKeys" . | fromJsonArray }}
  {{- if not (and $isOneTopic $mayPartition (has "_kafka.key" $by)) }}true{{ end }}
{{- end }}
{{- end }}

{{/* The MiB of state that one worker may hold. */}}
{{- define "tailrace.stateMib" -}}
{{- if include "tailrace.stateKeys" . | fromJsonArray }}
  {{- dig "state" "max_mib" 1024 (fromYaml .Values.pipeline) | int }}
{{- end }}
{{- end }}
