json_sources = files(
  'damage.c', 'mend.c', 'mend_look.c', 'mend_string.c', 'number.c', 'raw_path.c', 'reader.c',
  'scan.c', 'take.c', 'text.c', 'window.c')
