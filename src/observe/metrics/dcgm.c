/* Fields from a dcgm-exporter. No message here holds its URL, which may hold a password. */

#include "base/cleanup.h"
#include "base/clock.h"
#include "observe/metrics/dcgm_text.h"
#include "observe/metrics/meters.h"

#define CURL_DISABLE_DEPRECATION
#include <curl/curl.h>
#include <dlfcn.h>
#include <string.h>

#define ANSWER_LIMIT_MS 3000L
#define MAX_ANSWER_MIB 8

struct exporter {
    __typeof__(curl_easy_perform) *perform;
    __typeof__(curl_easy_getinfo) *get;
    __typeof__(curl_easy_strerror) *describe;
    __typeof__(curl_easy_cleanup) *clean_up;
    CURL *connection;
    char *answer;
    size_t size;
};

static size_t take_bytes(char *bytes, size_t one, size_t size, void *context) {
    (void)one;
    struct exporter *exporter = context;
    if (exporter->size + size > MAX_ANSWER_MIB << 20)
        return 0;
    *(char *)mempcpy(exporter->answer + exporter->size, bytes, size) = '\0';
    exporter->size += size;
    return size;
}

static void prepare(struct exporter *exporter, const char *url) {
    void *library = dlopen("libcurl.so.4", RTLD_LAZY);
    if (!library)
        return;
    __typeof__(curl_easy_init) *create = dlsym(library, "curl_easy_init");
    __typeof__(curl_easy_setopt) *set = dlsym(library, "curl_easy_setopt");
    exporter->perform = dlsym(library, "curl_easy_perform");
    exporter->get = dlsym(library, "curl_easy_getinfo");
    exporter->describe = dlsym(library, "curl_easy_strerror");
    exporter->clean_up = dlsym(library, "curl_easy_cleanup");
    CURL *connection = exporter->connection = create();
    if (!connection)
        return;
    exporter->answer = must_calloc((MAX_ANSWER_MIB << 20) + 1, 1);
    set(connection, CURLOPT_URL, url);
    set(connection, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
    /* The exporter is on the node, where a proxy from the environment would not find it. */
    set(connection, CURLOPT_PROXY, "");
    set(connection, CURLOPT_NOSIGNAL, 1L);
    set(connection, CURLOPT_TIMEOUT_MS, ANSWER_LIMIT_MS);
    set(connection, CURLOPT_WRITEFUNCTION, take_bytes);
    set(connection, CURLOPT_WRITEDATA, exporter);
}

static void add_value(const struct dcgm_value *value, void *readings) {
    AUTO_FREE char *name = must_format("dcgm.%s", value->field);
    readings_level(readings, name, value->uuid, value->value);
}

static void read_exporter(void *state, const char *url, struct readings *readings) {
    struct exporter *exporter = state;
    if (!exporter->connection)
        prepare(exporter, url);
    if (!exporter->connection) {
        readings_trouble(readings, "--dcgm-url needs libcurl.so.4; install libcurl4");
        return;
    }
    exporter->size = 0;
    CURLcode result = exporter->perform(exporter->connection);
    long status = 0;
    exporter->get(exporter->connection, CURLINFO_RESPONSE_CODE, &status);
    readings->now_ns = clock_now_ns();
    if (result == CURLE_WRITE_ERROR)
        readings_trouble(readings, "the dcgm-exporter's answer is over %d MiB; export fewer fields",
                         MAX_ANSWER_MIB);
    else if (result != CURLE_OK)
        readings_trouble(readings, "the dcgm-exporter could not be read (%s); check --dcgm-url with curl",
                         exporter->describe(result));
    else if (status != 200)
        readings_trouble(readings, "the dcgm-exporter answered with HTTP status %ld; %s", status,
                         status / 100 == 3 ? "gputap follows no redirect, so give --dcgm-url the final URL"
                                           : "check --dcgm-url with curl");
    else if (!exporter->size || !dcgm_text_parse(exporter->answer, add_value, readings))
        readings_trouble(
            readings,
            "the dcgm-exporter's answer has no DCGM field of a card; its URL usually ends in /metrics");
}

static void close_exporter(void *state) {
    struct exporter *exporter = state;
    if (exporter->connection)
        exporter->clean_up(exporter->connection);
    free(exporter->answer);
}

const struct meter_kind dcgm_meter = {
    .subject = "the dcgm-exporter",
    .interval_ns = SECOND_NS,
    .has_only_levels = true,
    .state_size = sizeof(struct exporter),
    .read = read_exporter,
    .close = close_exporter,
};
