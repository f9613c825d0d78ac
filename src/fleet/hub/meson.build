fleet_sources += files(
  'access.c', 'audit.c', 'catalogue.c', 'door.c', 'hub.c', 'local_agent.c', 'metrics.c', 'migrations.c', 'parts.c',
  'posts.c', 'routes.c', 'state_folder.c', 'token_file.c')
