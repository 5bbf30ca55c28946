# A pod's stable name is its transactional id, so a restarted worker settles its predecessor's open
# transaction at once, and readers need not wait for that to time out.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "tailrace.name" . }}
  {{- include "tailrace.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.keda.enabled }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  serviceName: {{ include "tailrace.name" . }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "tailrace.workers" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "tailrace.workers" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/pipeline" (include "tailrace.checksum" .)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "tailrace.pod" . | nindent 6 }}
      containers:
        - name: worker
          args:
            - run
            - /etc/tailrace/pipeline/pipeline.yaml
            - --workers={{ int .Values.workers }}
            {{- if .Values.createTopics }}
            - --create-topics
            {{- end }}
          resources: {{ include "tailrace.workerResources" . }}
          {{- include "tailrace.container" . | nindent 10 }}
            - name: TAILRACE_INSTANCE_ID
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - {name: TAILRACE_HTTP_PORT, value: "9464"}
          ports:
            - {name: http, containerPort: 9464}
          # /healthz holds through an outage and the loading of tables, so neither restarts a pod.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # /readyz needs no partition, so a worker that stands by does not hold up a rollout.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            # Ten seconds without a failure, so that a worker that fails on its first records stops the rollout.
            # Under Parallel, a rollout does not wait for minReadySeconds.
            successThreshold: 3
            failureThreshold: 2
