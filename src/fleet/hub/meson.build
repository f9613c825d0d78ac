fleet_sources += files(
  'access.c', 'audit.c', 'capture_list.c', 'catalogue.c', 'door.c', 'hub.c', 'local_agent.c', 'metrics.c',
  'migrations.c', 'parts.c', 'posts.c', 'routes.c', 'state_folder.c', 'token_file.c')

fleet_sources += custom_target('openapi_bytes.h',
  input: 'openapi.json',
  output: 'openapi_bytes.h',
  command: ['sh', '-c', 'od -An -v -td1 "$1" | sed -E "s/[0-9]+/&,/g"', 'sh', '@INPUT@'],
  capture: true)
