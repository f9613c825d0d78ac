#include "probe/torch/record_function.h"

#include "probe/libraries.h"

#include <string.h>

/* Several times its size in any release. */
#define SPECIMEN_WORDS 256
/* The last, which no profiler of the job's will meet elsewhere. If a release adds one, the flags move. */
#define TRIAL_SCOPE (SCOPE_COUNT - 1)
#define NONE UINT64_MAX

struct record_function_api record_function;

#define AT(member) offsetof(struct record_function_api, member)
static const struct library_function functions[] = {
    /* Releases before 1.12 change their callbacks without a lock. */
    {"_ZNK3c107SymBool7sym_notEv", AT(added_in_2_0)},
    {"_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE", AT(add_global_callback)},
    {"_ZN2at22addThreadLocalCallbackENS_22RecordFunctionCallbackE", AT(add_thread_callback)},
    {"_ZN2at14removeCallbackEm", AT(remove_callback)},
    {"_ZN2at14RecordFunctionC1ENS_11RecordScopeE", AT(construct)},
    {"_ZN2at14RecordFunctionD1Ev", AT(destroy)},
    {"_ZN2at14RecordFunction17runStartCallbacksEv", AT(run_start_callbacks)},
    {"_ZN2at14RecordFunction9_setAsyncEv", AT(set_async)},
    {"_ZNK2at14RecordFunction4nameEv", AT(name)},
    {"_ZNK2at14RecordFunction10num_inputsEv", AT(input_count)},
    {"_ZN2at14RecordFunction15currentThreadIdEv", AT(thread_number)},
    {0},
};

const char *record_function_bind(void *libtorch) {
    return libraries_bind(libtorch, functions, &record_function);
}

static struct { const void *started, *ended; } trial;

static void **start_trial(void **context_ret, const void *function) {
    trial.started = function;
    *context_ret = NULL;
    return context_ret;
}

static void end_trial(const void *function, void *context) {
    trial.ended = context ? NULL : function;
}

/* The sequence number starts as -1, and the inputs' address and count follow it. */
static bool find_inputs(uint64_t *specimen) {
    size_t at = RECORD_CREATOR_WORD;
    while (at < SPECIMEN_WORDS / 2 && specimen[at] != NONE)
        at++;
    if (specimen[at] != NONE || specimen[at + 1] || specimen[at + 2])
        return false;
    record_function.sequence = at;
    record_function.inputs = at + 1;
    specimen[at + 2] = 5;
    size_t count = record_function.input_count(specimen);
    specimen[at + 2] = 0;
    return count == 5;
}

/* A string is four words, or one in the old C++ ABI. Both it and a schema begin with the address of a text.
 */
static bool find_schema(const uint64_t *specimen) {
    static const char *const schema[8] = {"name"}, *const decoy[8] = {"decoy"};
    size_t index = record_function.sequence - 1;
    for (size_t string_words = 1; string_words <= 4; string_words += 3) {
        uint64_t copy[SPECIMEN_WORDS];
        memcpy(copy, specimen, sizeof copy);
        record_function.schema = index - string_words;
        copy[index - 1] = copy[index - 4] = (uintptr_t)decoy;
        copy[record_function.schema] = (uintptr_t)schema;
        copy[index] = 1;
        if (record_function.name(copy) == schema[0])
            return true;
    }
    return false;
}

/* The forward thread and the serial number come just before the flag for asynchrony, and a -1 after it. */
static bool find_numbers(uint64_t *specimen) {
    uint64_t before[SPECIMEN_WORDS];
    memcpy(before, specimen, sizeof before);
    record_function.set_async(specimen);
    size_t at = record_function.inputs;
    while (at < SPECIMEN_WORDS / 2 && specimen[at] == before[at])
        at++;
    record_function.forward_thread = at - 2;
    record_function.serial = at - 1;
    record_function.is_async = at;
    return !specimen[at - 2] && specimen[at - 1] && specimen[at] == 1 && specimen[at + 1] == NONE;
}

static const char *examine(uint64_t *specimen) {
    const uint8_t *flags = (const uint8_t *)specimen + RECORD_SCOPE_BYTE;
    if (specimen[RECORD_CREATOR_WORD] != record_function.thread_number() || flags[0] != TRIAL_SCOPE ||
        flags[1] != 1 || flags[3] != 1)
        return "a callback's settings";
    if (!find_inputs(specimen) || !find_schema(specimen) || !find_numbers(specimen))
        return "the members of RecordFunction";
    record_function.run_start_callbacks(specimen);
    return NULL;
}

/* The trial callback is this thread's alone, so no thread of the job meets one that is not verified. */
const char *record_function_verify(void) {
    uint64_t handle = record_function.add_thread_callback((struct record_callback){
        start_trial, end_trial, 1.0, .scopes[TRIAL_SCOPE] = true, .needs_inputs = true, .needs_ids = true});
    uint64_t specimen[SPECIMEN_WORDS] = {0};
    record_function.construct(specimen, TRIAL_SCOPE);
    const char *fault = examine(specimen);
    record_function.destroy(specimen);
    record_function.remove_callback(handle);
    if (!fault && (trial.started != specimen || trial.ended != specimen))
        fault = "the calling of callbacks";
    trial.started = trial.ended = NULL;
    return fault;
}
