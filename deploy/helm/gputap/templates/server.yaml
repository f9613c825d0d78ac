{{- $name := include "gputap.name" . -}}
{{- $server := .Values.server -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-server
  labels: {{- include "gputap.labels" . | nindent 4 }}
spec:
  # The catalogue is one SQLite file, for one process at a time.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "gputap.selector" . | nindent 6 }}
      app.kubernetes.io/component: server
  template:
    {{- include "gputap.pod" (list . "server") | nindent 4 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: server
          {{- include "gputap.image" . | nindent 10 }}
          args:
            - server
            - --listen=0.0.0.0
            - --port=7470
            - --no-local-agent
            - --state=/data/gputap
            - {{ print "--data=" ($server.s3.url | default "/data/gputap") | quote }}
            - --tls-cert=/etc/gputap/tls/tls.crt
            - --tls-key=/etc/gputap/tls/tls.key
            - --tokens-file=/etc/gputap/tokens/tokens
            - --kubernetes-agent-account={{ .Release.Namespace }}/{{ $name }}-agent
            {{- with int64 $server.keepDays }}
            - --keep-days={{ . }}
            {{- end }}
            {{- with int64 $server.keepBytes }}
            - --keep-bytes={{ . }}
            {{- end }}
          {{- if $server.s3.url }}
          env:
            {{- $secret := required "server.s3.url needs server.s3.existingSecret" $server.s3.existingSecret }}
            {{- range list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" }}
            - name: {{ . }}
              valueFrom: {secretKeyRef: {name: {{ quote $secret }}, key: {{ . }}}}
            {{- end }}
            {{- with $server.s3.endpoint }}
            - {name: AWS_ENDPOINT_URL, value: {{ quote . }}}
            {{- end }}
            {{- with $server.s3.region }}
            - {name: AWS_REGION, value: {{ quote . }}}
            {{- end }}
          {{- end }}
          ports:
            - {name: https, containerPort: 7470}
          startupProbe:
            httpGet: &health {path: /api/v1/health, port: https, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe: {httpGet: *health, timeoutSeconds: 5}
          livenessProbe: {httpGet: *health, timeoutSeconds: 10, failureThreshold: 6}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          resources: {{ toJson $server.resources }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: tls, mountPath: /etc/gputap/tls, readOnly: true}
            - {name: tokens, mountPath: /etc/gputap/tokens, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: {{ $server.volume.existingClaim | default $name | quote }}}
        - name: tmp
          emptyDir: {}
        - name: tls
          secret: {secretName: {{ include "gputap.tlsSecret" . | quote }}, defaultMode: 0440}
        - name: tokens
          secret:
            secretName: {{ include "gputap.tokensSecret" . | quote }}
            items: [{key: tokens, path: tokens}]
            defaultMode: 0440
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "gputap.labels" . | nindent 4 }}
  annotations: {{ toJson $server.service.annotations }}
spec:
  type: {{ $server.service.type }}
  selector:
    {{- include "gputap.selector" . | nindent 4 }}
    app.kubernetes.io/component: server
  ports:
    - {name: https, port: {{ $server.service.port }}, targetPort: https}
{{- if not $server.volume.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}
  labels: {{- include "gputap.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $server.volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ $server.volume.size }}}
{{- end }}
