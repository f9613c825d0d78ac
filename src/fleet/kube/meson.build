fleet_sources += files('api.c', 'kube.c', 'login.c', 'login_client.c', 'pods.c')
