shared_module('snag', 'snag.c', override_options: unsanitized)
