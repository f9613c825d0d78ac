#include "assist/inquiry.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "store/json.h"

#define MAX_CALLS_IN_TURN 8
#define DROPPED "[Dropped to save room. Call again if you need it.]"
#define CONCLUDE "No more tools can be used. Write your answer now, and say what you could not check."

static const char task[] =
    "You help someone who is on call for a costly AI job. Find the root cause of its lost time or memory in "
    "profile 0. Any other profile is a run to compare it with. Answer in plain text, under the headings "
    "\"Root cause\" and \"Proposed change\". Cite each finding of profile 0 that you rely on by its id in "
    "brackets, as in [F1], and cite no other. Give only numbers that a tool gave you, name the source line "
    "where one is known, and say so if the data does not settle it.";

static json_t *messages_of(const struct inquiry *inquiry) {
    return json_object_get(inquiry->request, "messages");
}

static json_t *add_message(struct inquiry *inquiry, const char *role, const char *text) {
    json_t *message = json_pack("{ss so}", "role", role, "content", json_text_or_null(text));
    json_array_append_new(messages_of(inquiry), message);
    return message;
}

static json_t *functions_json(const struct toolbox *toolbox) {
    json_auto_t *tools = toolbox_describe(toolbox);
    json_t *functions = json_array();
    for (size_t i = 0; i < json_array_size(tools); i++) {
        const json_t *tool = json_array_get(tools, i);
        json_array_append_new(functions, json_pack("{ss s{sO sO sO}}", "type", "function", "function", "name",
                                                   json_object_get(tool, "name"), "description",
                                                   json_object_get(tool, "description"), "parameters",
                                                   json_object_get(tool, "inputSchema")));
    }
    return functions;
}

int inquiry_begin(struct inquiry *inquiry, struct error *err) {
    struct toolbox *toolbox = inquiry->toolbox;
    AUTO_FREE char *profiles = toolbox_call(toolbox, "profiles", NULL, (struct patience){0}, err);
    AUTO_FREE char *findings =
        profiles ? toolbox_call(toolbox, "findings", NULL, (struct patience){0}, err) : NULL;
    if (!findings)
        return -1;
    answer_open(&inquiry->answer, inquiry->model, toolbox->last_reply);
    inquiry->request = json_pack("{so s[] so}", "model", json_text_or_null(inquiry->model), "messages",
                                 "tools", functions_json(toolbox));
    AUTO_FREE char *system = must_format("%s\n\n%s", task, toolbox_guide);
    AUTO_FREE char *opening = must_format(
        "%s\n\nThe reply of `profiles`:\n%s\nThe reply of `findings`:\n%s",
        inquiry->question ?: "What is wrong with this job, and what should I change?", profiles, findings);
    add_message(inquiry, "system", system);
    add_message(inquiry, "user", opening);
    return 0;
}

/* The older half of them. False if there is none. */
static bool drop_replies(struct inquiry *inquiry) {
    json_auto_t *replies = json_array();
    for (size_t i = 0; i < json_array_size(messages_of(inquiry)); i++) {
        json_t *message = json_array_get(messages_of(inquiry), i);
        if (strcmp(json_string_value(json_object_get(message, "role")), "tool") == 0 &&
            json_string_length(json_object_get(message, "content")) > strlen(DROPPED))
            json_array_append(replies, message);
    }
    size_t count = (json_array_size(replies) + 1) / 2;
    for (size_t i = 0; i < count; i++)
        json_object_set_new(json_array_get(replies, i), "content", json_string(DROPPED));
    if (count)
        log_line("the request is too long, so the oldest replies of tools are left out");
    return count;
}

/* The call goes back to the server, which may parse it again, so this leaves it well formed. */
static char *run_call(struct inquiry *inquiry, json_t *function, bool has_room, int64_t deadline_ns,
                      struct error *err) {
    json_t *given = json_object_get(function, "arguments");
    json_error_t fault = {.text = "it is no object"};
    json_auto_t *arguments = json_string_length(given) ? json_loads(json_string_value(given), 0, &fault)
                             : json_is_object(given)   ? json_incref(given)
                                                       : json_object();
    AUTO_FREE char *text = json_is_object(arguments) ? json_dumps(arguments, JSON_COMPACT) : NULL;
    json_object_set_new(function, "arguments", json_string(text ?: "{}"));
    const char *name = json_string_value(json_object_get(function, "name")) ?: "";
    if (has_room)
        log_line("the model calls %.64s %.200s", name, text ?: "with malformed arguments");
    if (text && has_room)
        return toolbox_call(inquiry->toolbox, name, arguments, (struct patience){.deadline_ns = deadline_ns},
                            err);
    if (has_room)
        error_set(err, "the arguments must be one JSON object: %s", fault.text);
    else
        error_set(err, "only %d calls run in one turn; call again", MAX_CALLS_IN_TURN);
    return NULL;
}

static void run_calls(struct inquiry *inquiry, json_t *calls, int64_t deadline_ns) {
    for (size_t i = 0; i < json_array_size(calls); i++) {
        json_t *call = json_array_get(calls, i);
        if (!json_string_length(json_object_get(call, "id")))
            json_object_set_new(call, "id", json_sprintf("call_%zu", json_array_size(messages_of(inquiry))));
        struct error err;
        AUTO_FREE char *reply =
            run_call(inquiry, json_object_get(call, "function"), i < MAX_CALLS_IN_TURN, deadline_ns, &err)
                ?: must_format("Error: %s", err.message);
        json_object_set(add_message(inquiry, "tool", reply), "tool_call_id", json_object_get(call, "id"));
    }
}

/* The rest of the time is for the answer. */
static int64_t tools_deadline_ns(const struct inquiry *inquiry, int64_t deadline_ns) {
    return deadline_ns - inquiry->time_ns / 5;
}

/* Whether this must be the last request, for there to be an answer within the limits. */
static bool must_conclude(const struct inquiry *inquiry, const struct chat *chat, int64_t deadline_ns) {
    int64_t size = (int64_t)json_dumpb(inquiry->request, NULL, 0, JSON_COMPACT);
    return inquiry->answer.turns + 1 >= inquiry->max_turns ||
           clock_now_ns() >= tools_deadline_ns(inquiry, deadline_ns) ||
           chat->sent_bytes + 2 * size + (int64_t)inquiry->toolbox->page_bytes > chat->max_bytes;
}

/* The model's next choice, whose message is now in the conversation. */
static json_t *take_turn(struct inquiry *inquiry, struct chat *chat, int64_t deadline_ns, struct error *err) {
    if ((inquiry->answer.was_hurried = must_conclude(inquiry, chat, deadline_ns))) {
        add_message(inquiry, "user", CONCLUDE);
        json_object_set_new(inquiry->request, "tool_choice", json_string("none"));
    }
    json_t *choice;
    do
        choice = chat_complete(chat, inquiry->request, deadline_ns, err);
    while (!choice && err->number == EMSGSIZE && drop_replies(inquiry));
    inquiry->answer.sent_bytes = chat->sent_bytes;
    if (!choice)
        return NULL;
    inquiry->answer.turns++;
    json_t *message = json_object_get(choice, "message");
    json_object_set_new(message, "role", json_string("assistant"));
    if (!json_array_size(json_object_get(message, "tool_calls")))
        json_object_del(message, "tool_calls"); /* an empty list is refused in a request */
    json_array_append(messages_of(inquiry), message);
    return choice;
}

/* Until the model writes an answer. */
static int converse(struct inquiry *inquiry, struct chat *chat, int64_t deadline_ns, struct error *err) {
    for (;;) {
        json_auto_t *choice = take_turn(inquiry, chat, deadline_ns, err);
        if (!choice)
            return -1;
        json_t *message = json_object_get(choice, "message"), *calls = json_object_get(message, "tool_calls");
        const char *reason = json_text_at(choice, "finish_reason"), *text = json_text_at(message, "content");
        bool is_last = inquiry->answer.was_hurried;
        if (*json_text_at(message, "refusal"))
            return error_set(err, "the model refused (%.400s); try another --model",
                             json_text_at(message, "refusal"));
        if (strcmp(reason, "content_filter") == 0)
            return error_set(err, "the server's content filter withheld the answer; try another --model");
        if (!calls && text[strspn(text, " \t\r\n")]) {
            answer_take(&inquiry->answer, text, strcmp(reason, "length") == 0);
            return 0;
        }
        if (!calls || is_last)
            return error_set(err, "the model wrote no answer, and its finish_reason is %.40s; %s",
                             *reason ? reason : "missing",
                             is_last ? "raise --max-turns, --max-bytes or --timeout" : "try another --model");
        run_calls(inquiry, calls, tools_deadline_ns(inquiry, deadline_ns));
    }
}

int inquiry_run(struct inquiry *inquiry, struct chat *chat, struct error *err) {
    int64_t deadline_ns = clock_now_ns() + inquiry->time_ns;
    if (converse(inquiry, chat, deadline_ns, err) < 0)
        return -1;
    AUTO_FREE char *objection = answer_objection(&inquiry->answer);
    if (!objection || inquiry->answer.was_hurried)
        return 0;
    log_line("asking the model to mend its citations");
    add_message(inquiry, "user", objection);
    /* The first answer, with its faults marked, is better than none. */
    if (converse(inquiry, chat, deadline_ns, err) < 0)
        log_line("warning: %s", err->message);
    return 0;
}

void inquiry_free(struct inquiry *inquiry) {
    json_decref(inquiry->request);
    answer_free(&inquiry->answer);
}
