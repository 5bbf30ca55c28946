{{/* A Job that runs one command after the rollout. It takes the root, a name, args, resources and a deadline. */}}
{{- define "tailrace.job" -}}
{{- $job := . }}
{{- with .root -}}
backoffLimit: 3
# Otherwise a new pod starts while an evicted one is still stopping.
podReplacementPolicy: Failed
activeDeadlineSeconds: {{ int $job.deadlineSeconds }}
template:
  metadata:
    labels:
      {{- merge (include "tailrace.identity" . | fromYaml) (dict "app.kubernetes.io/component" $job.name) .Values.podLabels | toYaml | nindent 6 }}
    annotations: {{ toJson .Values.podAnnotations }}
  spec:
    restartPolicy: Never
    {{- include "tailrace.pod" . | nindent 4 }}
      - name: api-access
        projected:
          sources:
            - serviceAccountToken: {path: token}
            - configMap: {name: kube-root-ca.crt}
    # An old worker could publish again what a purge has erased, or make keys under the old wrapping.
    initContainers:
      - name: wait-for-rollout
        {{- include "tailrace.image" . | nindent 8 }}
        resources: {{ toJson .Values.resources }}
        command:
          - python
          - -c
          - {{ .Files.Get "files/wait_for_rollout.py" | toJson }}
        args:
          - /var/run/api-access
          - {{ quote .Release.Namespace }}
          - {{ include "tailrace.name" . }}
          - {{ include "tailrace.checksum" . | quote }}
        volumeMounts:
          - {name: api-access, mountPath: /var/run/api-access, readOnly: true}
    containers:
      - name: {{ $job.name }}
        args: {{ toJson $job.args }}
        resources: {{ $job.resources | default .Values.resources | toJson }}
        {{- include "tailrace.container" . | nindent 8 }}
{{- end }}
{{- end }}
