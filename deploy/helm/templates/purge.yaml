{{- define "tailrace.purge" -}}
backoffLimit: 3
# Otherwise a new pod starts while an evicted one is still stopping.
podReplacementPolicy: Failed
activeDeadlineSeconds: {{ int .Values.purge.deadlineSeconds }}
template:
  metadata:
    labels:
      {{- merge (include "tailrace.identity" . | fromYaml) (dict "app.kubernetes.io/component" "purge") .Values.podLabels | toYaml | nindent 6 }}
    annotations: {{ toJson .Values.podAnnotations }}
  spec:
    restartPolicy: Never
    {{- include "tailrace.pod" . | nindent 4 }}
      - name: api-access
        projected:
          sources:
            - serviceAccountToken: {path: token}
            - configMap: {name: kube-root-ca.crt}
    # A worker that still has the old rules could publish again what the purge has just erased.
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
      - name: purge
        args: {{ concat (list "purge" "/etc/tailrace/pipeline/pipeline.yaml" "--yes") .Values.purge.flags | toJson }}
        resources: {{ .Values.purge.resources | default .Values.resources | toJson }}
        {{- include "tailrace.container" . | nindent 8 }}
{{- end }}

{{- if and .Values.purge.schedule (not .Values.purge.enabled) }}
  {{- fail "purge.schedule would never run; set purge.enabled too, or leave the schedule out" }}
{{- end }}
{{- if .Values.purge.enabled }}
{{- $name := include "tailrace.name" . }}
{{- $spec := include "tailrace.purge" . }}
{{- if .Values.purge.schedule }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "tailrace.purgeName" . }}
  {{- include "tailrace.metadata" . | nindent 2 }}
    app.kubernetes.io/component: purge
spec:
  schedule: {{ quote .Values.purge.schedule }}
  timeZone: {{ quote .Values.purge.timeZone }}
  concurrencyPolicy: Forbid
  # Their logs hold the receipts.
  successfulJobsHistoryLimit: {{ int .Values.purge.history }}
  failedJobsHistoryLimit: {{ int .Values.purge.history }}
  jobTemplate:
    metadata:
      labels:
        {{- include "tailrace.identity" . | nindent 8 }}
        app.kubernetes.io/component: purge
    spec:
      {{- $spec | nindent 6 }}
{{- else }}
# Named for its contents, so it runs once for each version of the pipeline. As a hook it would run at every
# upgrade, and hold that up.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "tailrace.purgeName" . }}-{{ sha256sum $spec | trunc 8 }}
  {{- include "tailrace.metadata" . | nindent 2 }}
    app.kubernetes.io/component: purge
spec:
  {{- $spec | nindent 2 }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  {{- include "tailrace.metadata" . | nindent 2 }}
rules:
  - {apiGroups: [apps], resources: [statefulsets], resourceNames: [{{ $name }}], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  {{- include "tailrace.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
