{{- $name := include "gputap.name" . -}}
{{- $wide := include "gputap.wideName" . -}}
{{- /* The agents' account is only a name to log in by. It is bound to no role. */ -}}
{{- range list "agent" "server" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}-{{ . }}
  labels: {{- include "gputap.labels" $ | nindent 4 }}
{{- end }}

{{- $reviews := dict "apiGroups" (list "authentication.k8s.io") "resources" (list "tokenreviews") "verbs" (list "create") }}
{{- $pods := dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list") }}
{{- /* The rules for each namespace, where "" is the whole cluster. */}}
{{- $rules := dict "" (empty .Values.rbac.namespaces | ternary (list $reviews $pods) (list $reviews)) }}
{{- range .Values.rbac.namespaces }}
{{- $_ := set $rules . (list $pods) }}
{{- end }}

{{- range $namespace, $allowed := $rules }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" $wide "labels" (include "gputap.labels" $ | fromYaml) }}
{{- with $namespace }}
{{- $_ := set $metadata "namespace" . }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml $allowed | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $wide }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-server, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
