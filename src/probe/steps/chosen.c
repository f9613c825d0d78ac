#include "probe/steps/chosen.h"

#include "base/clock.h"
#include "base/nearest.h"
#include "probe/channel.h"
#include "probe/steps/objects.h"

#include <stdatomic.h>

#define SEARCH_INTERVAL_NS (500 * MILLISECOND_NS)

static char module[STEP_AT_SIZE];
static const char *qualname;
static int64_t next_search_ns;
/* The search writes the advice only while `is_searching`. */
static _Atomic bool is_searching;
static struct nearest_text advice;

bool chosen_parse(const char *step_at, struct watched_function *function_ret) {
    snprintf(module, sizeof module, "%.*s", STEP_AT_SIZE - 1, step_at);
    char *colon = strchr(module, ':');
    if (!colon)
        return false;
    *colon = '\0';
    qualname = colon + 1;
    *function_ret = (struct watched_function){module, qualname};
    advice.text[0] = '\0';
    next_search_ns = 0;
    is_searching = false;
    return strcmp(module, "nvtx") != 0;
}

static const char *text_of(py_object *key) {
    return (py_is(key, py.PyUnicode_Type) ? py.PyUnicode_AsUTF8(key) : NULL) ?: "";
}

static void offer_methods(struct nearest *nearest, const char *class_name, py_object *type) {
    PY_OWNED *members = py.PyObject_GenericGetDict(type, NULL);
    ssize_t position = 0;
    for (py_object *key, *value;
         py_is(members, py.PyDict_Type) && py.PyDict_Next(members, &position, &key, &value);) {
        char name[NEAREST_NAME_SIZE];
        if (py_is(value, py.PyFunction_Type) &&
            snprintf(name, sizeof name, "%s.%s", class_name, text_of(key)) < (int)sizeof name)
            nearest_offer(nearest, name);
    }
}

static void search(void) {
    py_object *names = py_module_names(module), *key, *value;
    struct nearest nearest = {.wanted = names ? qualname : module};
    for (ssize_t position = 0;
         py.PyDict_Next(names ? names : py.PyImport_GetModuleDict(), &position, &key, &value);) {
        if (!names || py_is(value, py.PyFunction_Type))
            nearest_offer(&nearest, text_of(key));
        else if (py_is(value, py.PyType_Type))
            offer_methods(&nearest, text_of(key), value);
    }
    py.PyErr_Clear();
    advice = nearest_describe(&nearest, "; check the name");
    is_searching = false;
}

void chosen_explain(enum watch_finding finding, char *reason) {
    if (is_searching)
        return;
    if (finding == WATCH_NO_MODULE)
        channel_explain(reason,
                        "the job has not imported a module %s (the script that it runs is __main__)%s",
                        module, advice.text);
    else
        channel_explain(reason, "the job's module %s has no Python function %s%s", module, qualname,
                        advice.text);
    if (clock_now_ns() < next_search_ns)
        return;
    next_search_ns = clock_now_ns() + SEARCH_INTERVAL_NS;
    is_searching = true;
    if (!watch_run_task(search))
        is_searching = false;
}
