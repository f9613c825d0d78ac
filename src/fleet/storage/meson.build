archive_sources = files('archive.c', 'digest.c')
fleet_sources += archive_sources + files(
  'cache.c', 'folder_backend.c', 'intake.c', 'janitor.c', 'parts.c', 'profiles.c', 'recovery.c', 'routes.c',
  's3_backend.c', 's3_client.c', 'storage.c', 'transfer.c')
