/* Fields from a dcgm-exporter. No message here holds its URL, which may hold a password. */

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/http_client.h"
#include "observe/metrics/dcgm_text.h"
#include "observe/metrics/meters.h"

#define ANSWER_LIMIT_NS (3 * SECOND_NS)
#define MAX_ANSWER_MIB 8

static void add_value(const struct dcgm_value *value, void *readings) {
    AUTO_FREE char *name = must_format("dcgm.%s", value->field);
    readings_level(readings, name, value->uuid, value->value);
}

static void read_exporter(void *state, const char *url, struct readings *readings) {
    struct http_client *client = state;
    client->url = url;
    /* The exporter is on the node, where a proxy from the environment would not find it. */
    client->ignores_proxy = true;
    struct http_request request = {.reply_limit = MAX_ANSWER_MIB << 20, .timeout_ns = ANSWER_LIMIT_NS};
    AUTO(http_reply_free) struct http_reply reply;
    struct error err;
    int result = http_call(client, &request, &reply, &err);
    readings->now_ns = clock_now_ns();
    if (result < 0 && err.number == EFBIG)
        readings_trouble(readings, "the dcgm-exporter's answer is over %d MiB; export fewer fields",
                         MAX_ANSWER_MIB);
    else if (result < 0)
        readings_trouble(readings, "the dcgm-exporter could not be read (%s); check --dcgm-url with curl",
                         err.message);
    else if (reply.status != 200)
        readings_trouble(readings, "the dcgm-exporter answered with HTTP status %d; %s", reply.status,
                         reply.status / 100 == 3
                             ? "gputap follows no redirect, so give --dcgm-url the final URL"
                             : "check --dcgm-url with curl");
    else if (!reply.size || !dcgm_text_parse(reply.body, add_value, readings))
        readings_trouble(
            readings,
            "the dcgm-exporter's answer has no DCGM field of a card; its URL usually ends in /metrics");
}

static void close_exporter(void *state) {
    http_client_close(state);
}

const struct meter_kind dcgm_meter = {
    .subject = "the dcgm-exporter",
    .interval_ns = SECOND_NS,
    .has_only_levels = true,
    .state_size = sizeof(struct http_client),
    .read = read_exporter,
    .close = close_exporter,
};
