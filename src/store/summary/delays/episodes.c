#include "store/summary/delays/episodes.h"

#include <sys/param.h>

#define MAX_BREAK_NS 200000

static void close_episode(struct episodes *episodes) {
    if (!episodes->open.delay_ns)
        return;
    size_t at = MIN(episodes->count, EPISODES_PER_CAUSE);
    for (; at && episodes->costliest[at - 1].delay_ns < episodes->open.delay_ns; at--)
        if (at < EPISODES_PER_CAUSE)
            episodes->costliest[at] = episodes->costliest[at - 1];
    if (at < EPISODES_PER_CAUSE)
        episodes->costliest[at] = episodes->open;
    episodes->count++;
}

void episodes_add(struct episodes *episodes, int64_t start_ns, int64_t end_ns, int64_t delay_ns) {
    if (!episodes->open.delay_ns || start_ns - episodes->open.end_ns > MAX_BREAK_NS) {
        close_episode(episodes);
        episodes->open = (struct host_episode_row){.start_ns = start_ns};
    }
    episodes->open.end_ns = end_ns;
    episodes->open.delay_ns += delay_ns;
}

void episodes_finish(struct episodes *episodes, enum delay_cause cause, struct row_list *rows) {
    close_episode(episodes);
    for (int64_t i = 0; i < episodes->count && i < EPISODES_PER_CAUSE; i++) {
        struct host_episode_row *row = row_list_append(rows, sizeof *row);
        *row = episodes->costliest[i];
        row->episodes = episodes->count;
        row->cause = cause;
    }
}
