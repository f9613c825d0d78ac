apiVersion: v2
name: gputap
description: Profiles AI jobs that are already running, with a server and an agent on each GPU node
type: application
version: 0.1.0
appVersion: 0.1.0
# From 1.30 a pod's token names its node, which is how an agent proves who it is.
kubeVersion: ">=1.30.0-0"
