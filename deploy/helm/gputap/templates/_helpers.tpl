{{/* Short enough for the longest ending that is added to it. */}}
{{- define "gputap.name" -}}
{{- contains "gputap" .Release.Name | ternary .Release.Name (print .Release.Name "-gputap") | trunc 56 | trimSuffix "-" -}}
{{- end -}}

{{/* For objects outside the release's namespace, where another release may have the same name. */}}
{{- define "gputap.wideName" -}}
{{ include "gputap.name" . }}:{{ .Release.Namespace }}
{{- end -}}

{{- define "gputap.host" -}}
{{ include "gputap.name" . }}.{{ .Release.Namespace }}.svc
{{- end -}}

{{- define "gputap.selector" -}}
app.kubernetes.io/name: gputap
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "gputap.labels" -}}
{{ include "gputap.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "gputap.tokensSecret" -}}
{{ .Values.tokens.existingSecret | default (print (include "gputap.name" .) "-tokens") }}
{{- end -}}

{{- define "gputap.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (print (include "gputap.name" .) "-tls") }}
{{- end -}}

{{/* localhost is for kubectl port-forward. */}}
{{- define "gputap.tlsNames" -}}
{{ concat (list (include "gputap.host" .) "localhost") .Values.tls.extraNames | join "," }}
{{- end -}}

{{- define "gputap.image" -}}
image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end -}}

{{/* The start of a pod template. It takes the root and "server" or "agent". */}}
{{- define "gputap.pod" -}}
{{- $root := first . -}}
{{- $component := last . -}}
metadata:
  labels:
    {{- include "gputap.labels" $root | nindent 4 }}
    app.kubernetes.io/component: {{ $component }}
  annotations:
    {{- /* Other names mean another certificate and authority, so the pods start anew. */}}
    gputap/tls-names: {{ include "gputap.tlsNames" $root | quote }}
spec:
  serviceAccountName: {{ include "gputap.name" $root }}-{{ $component }}
  enableServiceLinks: false
  {{- with $root.Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- range $key := list "nodeSelector" "affinity" "tolerations" "runtimeClassName" "priorityClassName" }}
  {{- with get (get $root.Values $component) $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
{{- end -}}
