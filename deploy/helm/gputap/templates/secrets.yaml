{{- /* An upgrade keeps what the installation made. */ -}}
{{- if not .Values.tokens.existingSecret }}
{{- $name := include "gputap.tokensSecret" . }}
{{- $old := lookup "v1" "Secret" .Release.Namespace $name }}
{{- $operator := dig "data" "operator" "" $old | b64dec | default (randAlphaNum 48) }}
{{- $viewer := dig "data" "viewer" "" $old | b64dec | default (randAlphaNum 48) }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "gputap.labels" . | nindent 4 }}
data:
  operator: {{ b64enc $operator }}
  viewer: {{ b64enc $viewer }}
  tokens: {{ printf "operator operator %s\nviewer viewer %s\n" $operator $viewer | b64enc }}
{{- end }}

{{- if not .Values.tls.existingSecret }}
{{- $name := include "gputap.tlsSecret" . }}
{{- $names := include "gputap.tlsNames" . }}
{{- $old := lookup "v1" "Secret" .Release.Namespace $name }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $name }}
  labels: {{- include "gputap.labels" . | nindent 4 }}
  annotations:
    gputap/tls-names: {{ quote $names }}
data:
  {{- if eq (dig "metadata" "annotations" "gputap/tls-names" "" $old) $names }}
  {{- toYaml $old.data | nindent 2 }}
  {{- else }}
  {{- /* The authority's key is not kept, so it can sign nothing else. */}}
  {{- $authority := genCA "gputap authority" 3650 }}
  {{- $own := genSignedCert "gputap" (list "127.0.0.1") (splitList "," $names | concat) 3650 $authority }}
  ca.crt: {{ b64enc $authority.Cert }}
  tls.crt: {{ b64enc $own.Cert }}
  tls.key: {{ b64enc $own.Key }}
  {{- end }}
{{- end }}
