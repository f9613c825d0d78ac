{{- $name := include "gputap.name" . -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}-agent
  labels: {{- include "gputap.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "gputap.selector" . | nindent 6 }}
      app.kubernetes.io/component: agent
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    {{- include "gputap.pod" (list . "agent") | nindent 4 }}
      hostPID: true
      automountServiceAccountToken: false
      containers:
        - name: agent
          {{- include "gputap.image" . | nindent 10 }}
          args:
            - agent
            - --server=https://{{ include "gputap.host" . }}:{{ .Values.server.service.port }}
            - --ca-file=/etc/gputap/tls/ca.crt
            - --kubernetes-token-file=/etc/gputap/login/token
            - --instance-id=$(NODE_NAME)
            - --state=/state
            - --max-disk={{ .Values.agent.maxDisk }}
            {{- with .Values.agent.dcgmUrl }}
            - {{ print "--dcgm-url=" . | quote }}
            {{- end }}
            {{- if .Values.agent.watch }}
            - --watch
            - "--"
            {{- range .Values.agent.watchOptions }}
            - {{ quote . }}
            {{- end }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: NODE_IP
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
            # NVIDIA's runtime then adds NVML for every card, and no card is taken from the scheduler.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
          securityContext:
            # Kubernetes gives capabilities to no other user.
            runAsUser: 0
            runAsGroup: 0
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: {{ toJson .Values.agent.capabilities }}
            # A runtime's AppArmor profile lets a process trace only those under the same profile.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
            {{- if has "SYS_ADMIN" .Values.agent.capabilities }}
            # Only a process with no seccomp filter may read a job's, to see that the probe is safe in it.
            seccompProfile: {type: Unconfined}
            {{- else }}
            seccompProfile: {type: RuntimeDefault}
            allowPrivilegeEscalation: false
            {{- end }}
          resources: {{ toJson .Values.agent.resources }}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: tls, mountPath: /etc/gputap/tls, readOnly: true}
            - {name: login, mountPath: /etc/gputap/login, readOnly: true}
            - {name: pod-names, mountPath: /var/log/pods, readOnly: true}
            - {name: cgroups, mountPath: /host/cgroup, readOnly: true}
      volumes:
        - name: state
          emptyDir: {}
        - name: tls
          secret:
            secretName: {{ include "gputap.tlsSecret" . | quote }}
            items: [{key: ca.crt, path: ca.crt}]
        - name: login
          projected:
            sources:
              - serviceAccountToken: {audience: gputap, expirationSeconds: 3600, path: token}
        - name: pod-names
          hostPath: {path: {{ quote .Values.agent.podLogsDir }}, type: Directory}
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
