#include "fleet/order.h"

#include "base/clock.h"
#include "store/summary/steps/rows.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define MAX_PID (1 << 22) /* the kernel's PID_MAX_LIMIT */
#define MAX_TIME_MS (INT64_C(3600) * 1000)
#define MAX_INSTANCE_LENGTH 253
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static int check_keys(const json_t *json, const char *what, const char *const *known, struct error *err) {
    if (!json_is_object(json))
        return error_set(err, "%s must be a JSON object", what);
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)json, key, value) {
        const char *const *name = known;
        while (*name && strcmp(*name, key) != 0)
            name++;
        if (!*name)
            return error_set(err, "%s cannot hold '%.64s'; see /api/v1/openapi.json", what, key);
    }
    return 0;
}

/* Null counts as absent. */
static const json_t *field(const json_t *json, const char *key) {
    const json_t *value = json_object_get(json, key);
    return json_is_null(value) ? NULL : value;
}

static bool is_within(const json_t *value, int64_t least, int64_t most) {
    return json_is_integer(value) && json_integer_value(value) >= least && json_integer_value(value) <= most;
}

static bool is_made_of(const char *text, const char *letters, size_t shortest, size_t longest) {
    size_t length = text ? strspn(text, letters) : 0;
    return text && !text[length] && length >= shortest && length <= longest;
}

static int read_number(const json_t *json, const char *key, int64_t least, int64_t most, int64_t unit,
                       int64_t *number_ret, struct error *err) {
    const json_t *value = field(json, key);
    if (value && !is_within(value, least, most))
        return error_set(err, "%s must be a whole number from %" PRId64 " to %" PRId64, key, least, most);
    *number_ret = json_integer_value(value) * unit;
    return 0;
}

static int read_sources(const json_t *json, struct source_choice *choice, struct error *err) {
    const json_t *preset = field(json, "preset"), *names = field(json, "sources");
    if ((preset && (names || !json_is_string(preset))) || (names && !json_is_array(names)) ||
        json_array_size(names) > SOURCE_ID_COUNT)
        return error_set(err, "give either preset, a name, or sources, a list of names; see /api/v1/sources");
    enum { LONGEST_NAME = 32 };
    char list[SOURCE_ID_COUNT * (LONGEST_NAME + 1) + 1] = "", *end = list;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (!is_made_of(name, LETTERS, 1, LONGEST_NAME))
            return error_set(err, "sources must be a list of names; see /api/v1/sources");
        end = stpcpy(stpcpy(end, name), ",");
    }
    return sources_choose(names    ? NULL
                          : preset ? json_string_value(preset)
                                   : "default",
                          list, NULL, choice, err);
}

static int read_step_at(const json_t *value, struct order_settings *settings, struct error *err) {
    if (!value)
        return 0;
    const char *text = json_string_value(value);
    bool fits = text && strlen(text) < sizeof settings->step_at;
    for (const char *at = text; fits && *at; at++)
        fits = !iscntrl((unsigned char)*at);
    if (!fits || sources_take_step_at(text, &settings->sources) < 0)
        return error_set(err, "step_at must be MODULE:QUALNAME, nvtx:NAME or symbol:NAME in under %zu bytes",
                         sizeof settings->step_at);
    snprintf(settings->step_at, sizeof settings->step_at, "%s", text);
    return 0;
}

int order_settings_from_json(const json_t *json, struct order_settings *settings, struct error *err) {
    static const char *const keys[] = {"preset", "sources", "duration_ms",     "steps",
                                       "skip",   "step_at", "step_timeout_ms", NULL};
    *settings = (struct order_settings){0};
    if ((json && check_keys(json, "settings", keys, err) < 0) ||
        read_sources(json, &settings->sources, err) < 0 ||
        read_number(json, "duration_ms", 1, MAX_TIME_MS, MILLISECOND_NS, &settings->duration_ns, err) < 0 ||
        read_number(json, "steps", 1, MAX_STEPS, 1, &settings->steps, err) < 0 ||
        read_number(json, "skip", 0, MAX_STEPS, 1, &settings->skip, err) < 0 ||
        read_number(json, "step_timeout_ms", 1, MAX_TIME_MS, MILLISECOND_NS, &settings->step_timeout_ns,
                    err) < 0 ||
        read_step_at(field(json, "step_at"), settings, err) < 0)
        return -1;
    if (settings->steps && settings->duration_ns)
        return error_set(err, "give either duration_ms or steps");
    if (!settings->steps && (settings->skip || settings->step_timeout_ns))
        return error_set(err, "skip and step_timeout_ms need steps");
    if ((settings->steps || *settings->step_at) && !settings->sources.wanted[SOURCE_ID_STEPS])
        return error_set(err, "steps and step_at need the source steps; choose it too");
    if (!settings->steps && !settings->duration_ns)
        settings->duration_ns = DEFAULT_DURATION_NS;
    if (settings->steps && !settings->step_timeout_ns)
        settings->step_timeout_ns = DEFAULT_STEP_TIMEOUT_NS;
    return 0;
}

static int read_list(const json_t *json, const char *key, const json_t **list_ret, struct error *err) {
    *list_ret = field(json, key);
    if (*list_ret && (!json_is_array(*list_ret) || json_array_size(*list_ret) > MAX_TARGETS))
        return error_set(err, "%s must be a list of at most %d", key, MAX_TARGETS);
    return 0;
}

static int read_targets(const json_t *json, struct order_targets *targets, struct error *err) {
    static const char *const keys[] = {"pids", "pods", "all_gpu", NULL};
    const json_t *pids, *pods, *all_gpu = field(json, "all_gpu");
    if (check_keys(json, "a target", keys, err) < 0 || read_list(json, "pids", &pids, err) < 0 ||
        read_list(json, "pods", &pods, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(pids); i++) {
        if (!is_within(json_array_get(pids, i), 1, MAX_PID))
            return error_set(err, "each of pids must be a whole number from 1 to %d", MAX_PID);
        *LIST_APPEND(&targets->pids) = (pid_t)json_integer_value(json_array_get(pids, i));
    }
    for (size_t i = 0; i < json_array_size(pods); i++) {
        const char *uid = json_string_value(json_array_get(pods, i));
        /* A static pod's has no dashes. */
        if (!is_made_of(uid, DIGITS "abcdef-", POD_UID_SIZE - 5, POD_UID_SIZE - 1))
            return error_set(err, "each of pods must be a pod's UID");
        snprintf(LIST_APPEND(&targets->pods)->text, POD_UID_SIZE, "%s", uid);
    }
    if (all_gpu && !json_is_boolean(all_gpu))
        return error_set(err, "all_gpu must be true or false");
    targets->all_gpu = json_is_true(all_gpu);
    if (!targets->pids.count && !targets->pods.count && !targets->all_gpu)
        return error_set(err, "a target names no process; give it pids, or all_gpu");
    return 0;
}

int order_targets_from_json(const json_t *json, struct order_targets *targets, struct error *err) {
    *targets = (struct order_targets){0};
    if (read_targets(json, targets, err) == 0)
        return 0;
    order_targets_free(targets);
    return -1;
}

int order_from_json(const json_t *json, struct order *order, struct error *err) {
    static const char *const keys[] = {"capture", "targets", "settings", "trigger", "precedes", NULL};
    *order = (struct order){.trigger = trigger_named(json_string_value(field(json, "trigger")))};
    const char *capture = json_string_value(json_object_get(json, "capture"));
    if (!capture_id_is_valid(capture))
        return error_set(err, "an order's capture must be %d hexadecimal digits", CAPTURE_ID_SIZE - 1);
    memcpy(order->capture, capture, CAPTURE_ID_SIZE);
    const char *precedes = json_string_value(field(json, "precedes"));
    if ((field(json, "trigger") && order->trigger == TRIGGER_COUNT) ||
        (field(json, "precedes") && !capture_id_is_valid(precedes)))
        return error_set(err, "an order's trigger is stall, slowdown or growth, and precedes a capture's id");
    snprintf(order->precedes, sizeof order->precedes, "%s", precedes ? precedes : "");
    if (check_keys(json, "an order", keys, err) < 0 ||
        order_settings_from_json(field(json, "settings"), &order->settings, err) < 0)
        return -1;
    return order_targets_from_json(field(json, "targets"), &order->targets, err);
}

static json_t *unless_zero(int64_t number) {
    return number ? json_integer(number) : NULL;
}

json_t *order_settings_to_json(const struct order_settings *settings) {
    json_t *sources = json_array();
    for (int id = 0; id < SOURCE_ID_COUNT; id++)
        if (settings->sources.wanted[id])
            json_array_append_new(sources, json_string(source_name(id)));
    return json_pack("{so so* so* so* so* so*}", "sources", sources, "duration_ms",
                     unless_zero(settings->duration_ns / MILLISECOND_NS), "steps",
                     unless_zero(settings->steps), "skip", unless_zero(settings->skip), "step_at",
                     *settings->step_at ? json_text_or_null(settings->step_at) : NULL, "step_timeout_ms",
                     unless_zero(settings->steps ? settings->step_timeout_ns / MILLISECOND_NS : 0));
}

json_t *order_targets_to_json(const struct order_targets *targets) {
    json_t *pids = json_array(), *pods = json_array();
    LIST_EACH (pid, &targets->pids)
        json_array_append_new(pids, json_integer(*pid));
    LIST_EACH (pod, &targets->pods)
        json_array_append_new(pods, json_string(pod->text));
    return json_pack("{so so sb}", "pids", pids, "pods", pods, "all_gpu", targets->all_gpu);
}

json_t *order_to_json(const struct order *order) {
    return json_pack("{ss so so}", "capture", order->capture, "targets",
                     order_targets_to_json(&order->targets), "settings",
                     order_settings_to_json(&order->settings));
}

void order_targets_free(struct order_targets *targets) {
    free(targets->pids.items);
    free(targets->pods.items);
    *targets = (struct order_targets){0};
}

bool capture_id_is_valid(const char *text) {
    return is_made_of(text, DIGITS "abcdef", CAPTURE_ID_SIZE - 1, CAPTURE_ID_SIZE - 1);
}

bool instance_id_is_valid(const char *text) {
    return is_made_of(text, LETTERS DIGITS "._-", 1, MAX_INSTANCE_LENGTH) && strchr(LETTERS DIGITS, *text);
}
