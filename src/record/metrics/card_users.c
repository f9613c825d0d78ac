#include "base/cleanup.h"
#include "base/clock.h"
#include "record/candidates.h"
#include "record/metrics/metrics.h"

static void read_users(void *state, const char *key, struct readings *readings) {
    (void)state, (void)key;
    AUTO(cards_free) struct cards cards;
    struct error ignored; /* a node need have no card, and a card's own meter tells of a failure */
    candidates_read_cards(&cards, &ignored);
    LIST_EACH (card, &cards.list) {
        if (cards.pids_are_foreign)
            readings_level(readings, ALL_USERS_MEMORY, card->uuid, (double)card->memory_used_bytes);
        LIST_EACH (user, &card->users) {
            AUTO_FREE char *pid = must_format("%d", user->pid);
            readings_level(readings, pid, card->uuid, (double)user->memory_bytes);
        }
    }
}

const struct meter_kind card_users_meter = {
    .subject = "NVML",
    .interval_ns = 2 * SECOND_NS,
    .has_only_levels = true,
    .read = read_users,
};
