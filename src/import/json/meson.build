json_sources = files(
  'damage.c', 'mend.c', 'mend_string.c', 'number.c', 'reader.c', 'scan.c', 'take.c', 'text.c', 'window.c')
