#include "fleet/agent/node.h"

#include <sys/param.h>
#include <sys/random.h>

#define FIRST_BACK_OFF_NS (250 * MILLISECOND_NS)
#define LONGEST_BACK_OFF_NS (5 * SECOND_NS)
#define CLOCK_TRIPS 8
#define CLOCK_TRIP_LIMIT_NS (5 * SECOND_NS)

int line_open(struct line *line, struct node *node, const atomic_bool *cancel, struct error *err) {
    line->node = node;
    int result = link_open(&node->options->link, &line->client, err);
    line->client.cancel = cancel;
    return result;
}

/* A token's file is read each time, so that a new token needs no restart. */
int line_authorize(struct line *line, struct error *err) {
    struct node *node = line->node;
    bool was_refused = line->was_refused;
    line->was_refused = false;
    return node->login.token_path ? kube_login_authorize(&node->login, &line->client, was_refused, err)
                                  : link_read_token(&node->options->link, &line->client, err);
}

json_t *line_call(struct line *line, const char *method, const char *path, const json_t *body,
                  int64_t timeout_ns, struct error *err) {
    if (line_authorize(line, err) < 0)
        return NULL;
    json_t *reply = link_call(&line->client, method, path, body, timeout_ns, err);
    line->was_refused = !reply && err->number == LINK_STATUS(401);
    return reply;
}

/* The server read its clock at some moment of the trip, so the middle is out by half of the trip at most. */
int line_read_clock(struct line *line, struct clock_reading *reading, struct error *err) {
    *reading = (struct clock_reading){.uncertainty_ns = INT64_MAX};
    for (int trip = 0; trip < CLOCK_TRIPS; trip++) {
        int64_t sent_ns = clock_now_ns();
        json_auto_t *reply = line_call(line, "GET", "/agent/clock", NULL, CLOCK_TRIP_LIMIT_NS, err);
        int64_t half_ns = (clock_now_ns() - sent_ns) / 2 + 1;
        int64_t unix_ns = json_unix_ns_value(json_object_get(reply, "unix_ns"));
        if (!unix_ns)
            return reply ? error_set(err, "the server's clock gives no time; check --server") : -1;
        if (half_ns < reading->uncertainty_ns)
            *reading = (struct clock_reading){unix_ns - sent_ns - half_ns, half_ns};
    }
    return 0;
}

/* From half of the time to all of it, so that a fleet does not come back to its server at one instant. */
int64_t back_off_ns(int failures) {
    int64_t most_ns = MIN(FIRST_BACK_OFF_NS << MIN(failures - 1, 16), LONGEST_BACK_OFF_NS);
    uint32_t random = 0;
    (void)!getrandom(&random, sizeof random, 0);
    return most_ns - random % (most_ns / 2);
}
