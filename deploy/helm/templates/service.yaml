apiVersion: v1
kind: Service
metadata:
  name: {{ include "tailrace.name" . }}
  {{- include "tailrace.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  # The metrics of a worker that is not ready matter most.
  publishNotReadyAddresses: true
  selector:
    {{- include "tailrace.workers" . | nindent 4 }}
  ports:
    - {name: http, port: 9464, targetPort: http}
