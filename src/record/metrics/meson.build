record_sources += files('card_users.c', 'check.c', 'feed.c')
