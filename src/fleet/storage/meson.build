storage_parsers = files('archive.c', 'digest.c', 's3_client.c')
fleet_sources += storage_parsers + files(
  'cache.c', 'folder_backend.c', 'intake.c', 'janitor.c', 'parts.c', 'profiles.c', 'recovery.c', 'routes.c',
  's3_backend.c', 'storage.c', 'transfer.c')
