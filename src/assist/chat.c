#include "assist/chat.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/param.h>

#define ENDPOINT "/chat/completions"
#define MAX_KEY_BYTES 8192
#define MAX_TRIES 5
#define FIRST_PAUSE_NS (500 * MILLISECOND_NS)
#define LONGEST_PAUSE_S 1e9
#define FIX_TIME "raise --timeout"

static int read_key(struct chat *chat, const char *file, struct error *err) {
    AUTO_FREE char *key =
        file ? file_read(AT_FDCWD, file, MAX_KEY_BYTES, NULL) : must_strdup(getenv(KEY_VARIABLE) ?: "");
    if (!key)
        return error_from_errno(err, "cannot read the key in %s", file);
    char *end = key;
    while (isgraph((unsigned char)*end))
        end++;
    if (end[strspn(end, " \r\n")] || (file && end == key))
        return error_set(err, "%s must hold the key alone, as one word", file ?: "$" KEY_VARIABLE);
    *end = '\0';
    chat->client.token = *key ? must_strdup(key) : NULL;
    AUTO_FREE char *entry = must_format("API_KEY=%s", key);
    secrets_learn(&chat->key, entry, strlen(entry) + 1);
    return 0;
}

int chat_open(struct chat *chat, const struct chat_options *options, struct error *err) {
    *chat = (struct chat){.max_bytes = options->max_bytes};
    if (link_open(&options->link, &chat->client, err) < 0)
        return err->number
                   ? -1
                   : error_set(err, "--url takes https://HOST/PATH, with no user, key or query in it. "
                                    "Plain http needs loopback or --allow-plain-http");
    AUTO_FREE char *url = must_strdup(options->link.server);
    while (text_ends_with(url, "/"))
        url[strlen(url) - 1] = '\0';
    free((char *)chat->client.url);
    chat->client.url = must_format("%s%s", url, text_ends_with(url, ENDPOINT) ? "" : ENDPOINT);
    return read_key(chat, options->link.token_file, err);
}

void chat_close(struct chat *chat) {
    link_close(&chat->client);
    secrets_free(&chat->key);
}

/* Retry-After is in seconds or is a date. */
static int64_t pause_asked_ns(const struct http_reply *reply, int64_t otherwise_ns) {
    AUTO_FREE char *after = http_reply_header(reply, "Retry-After");
    if (!after)
        return otherwise_ns;
    struct tm date = {0};
    char *end;
    double seconds = strtod(after, &end);
    if (strptime(after, "%a, %d %b %Y %H:%M:%S GMT", &date))
        seconds = MAX(difftime(timegm(&date), time(NULL)), 0);
    else if (end == after || !(seconds >= 0))
        return otherwise_ns;
    return (int64_t)(MIN(seconds, LONGEST_PAUSE_S) * SECOND_NS);
}

/* In the words of OpenAI, vLLM, SGLang and llama.cpp. */
static bool is_overflow(const struct http_reply *reply) {
    static const char *const signs[] = {"context_length_exceeded", "context length",
                                        "exceed_context_size_error"};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (reply->status == 400 && strstr(reply->body, signs[i]))
            return true;
    return reply->status == 413;
}

/* A quota that is spent has the status of a rate limit, but no wait cures it. */
static bool may_pass(const struct http_reply *reply) {
    return reply->status == 408 || reply->status >= 500 ||
           (reply->status == 429 && !strstr(reply->body, "insufficient_quota"));
}

static void describe_refusal(const struct chat *chat, const struct http_reply *reply, const json_t *body,
                             struct error *err) {
    const json_t *error = json_object_get(body, "error") ?: body;
    const char *said = json_string_value(json_object_get(error, "message") ?: error) ?: "no chat completion";
    AUTO_FREE char *hidden = secrets_hide(&chat->key, said);
    bool is_key = reply->status == 401 || reply->status == 403;
    error_set(err, "the model's server answered with status %d (%.400s); %s", reply->status, hidden ?: said,
              is_overflow(reply) ? "lower --reply-bytes, or use a model with a longer context"
              : is_key           ? "check $" KEY_VARIABLE " or --key-file"
              : may_pass(reply)  ? "try again later"
                                 : "check --url, --model and your account");
    err->number = is_overflow(reply) ? EMSGSIZE : 0;
}

/* On failure the pause is how long to wait before another try, or -1 if none would help. */
static json_t *try_once(struct chat *chat, const char *text, int64_t left_ns, int64_t *pause_ns,
                        struct error *err) {
    struct http_request request = {"POST",
                                   .headers = (const char *[]){"Content-Type: application/json", NULL},
                                   .body = text, .body_size = (int64_t)strlen(text), .timeout_ns = left_ns};
    AUTO(http_reply_free) struct http_reply reply;
    struct error cause;
    bool is_first = !chat->sent_bytes;
    chat->sent_bytes += request.body_size;
    if (http_call(&chat->client, &request, &reply, &cause) < 0) {
        error_set(err, "no answer from %s: %s; %s", chat->client.url, cause.message,
                  cause.number == EKEYREJECTED ? "give its authority with --ca-file"
                                               : "check --url, or " FIX_TIME);
        *pause_ns = is_first || cause.number ? -1 : *pause_ns;
        return NULL;
    }
    json_auto_t *body = json_loadb(reply.body, reply.size, 0, NULL);
    json_t *choice = json_array_get(json_object_get(body, "choices"), 0);
    if (reply.status == 200 && json_is_object(json_object_get(choice, "message")))
        return json_incref(choice);
    describe_refusal(chat, &reply, body, err);
    *pause_ns = may_pass(&reply) ? pause_asked_ns(&reply, *pause_ns) : -1;
    return NULL;
}

json_t *chat_complete(struct chat *chat, const json_t *request, int64_t deadline_ns, struct error *err) {
    AUTO_FREE char *text = json_dumps(request, JSON_COMPACT);
    for (int tries = 1;; tries++) {
        int64_t left_ns = deadline_ns - clock_now_ns(), pause_ns = FIRST_PAUSE_NS << (tries - 1);
        if (left_ns <= 0) {
            error_set(err, "the model gave no answer in time; " FIX_TIME);
            return NULL;
        }
        if (chat->sent_bytes + (int64_t)strlen(text) > chat->max_bytes) {
            error_set(err, "the next request would take what was sent past %s; raise --max-bytes",
                      units_bytes(chat->max_bytes).text);
            err->number = EMSGSIZE;
            return NULL;
        }
        json_t *choice = try_once(chat, text, left_ns, &pause_ns, err);
        if (choice || pause_ns < 0 || tries == MAX_TRIES)
            return choice;
        if (clock_now_ns() + pause_ns >= deadline_ns) {
            log_line("a wait of %s would pass --timeout", units_duration(pause_ns).text);
            return NULL;
        }
        log_line("trying again in %s: %s", units_duration(pause_ns).text, err->message);
        clock_sleep_ns(pause_ns);
    }
}
