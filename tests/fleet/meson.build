shared_module('snag', 'snag.c', override_options: unsanitized)
shared_module('wrong_clock', 'wrong_clock.c', override_options: unsanitized)
