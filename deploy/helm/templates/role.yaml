{{- if or .Values.purge.enabled .Values.rewrap.enabled }}
{{- $name := include "tailrace.name" . }}
# A Job reads the StatefulSet, to wait for its rollout.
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
