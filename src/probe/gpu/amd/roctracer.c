#include "probe/gpu/amd/roctracer.h"

#include "probe/channel.h"
#include "probe/gpu/amd/runtime.h"
#include "probe/libraries.h"
#include "wire/vendors.h"

#include <limits.h>
#include <stdlib.h>

struct roctracer roctracer;

#define FUNCTION(field, name) \
    { name, offsetof(struct roctracer, field) }

static const struct library_function functions[] = {
    FUNCTION(find_call, "roctracer_op_code"),
    FUNCTION(enable_callback, "roctracer_enable_op_callback"),
    FUNCTION(disable_callback, "roctracer_disable_op_callback"),
    FUNCTION(open_pool, "roctracer_open_pool_expl"),
    FUNCTION(enable_activity, "roctracer_enable_op_activity_expl"),
    FUNCTION(disable_activity, "roctracer_disable_op_activity"),
    FUNCTION(flush, "roctracer_flush_activity_expl"),
    FUNCTION(next_record, "roctracer_next_record"),
    FUNCTION(get_timestamp, "roctracer_get_timestamp"),
    FUNCTION(start, "roctracer_start"),
    {0},
};

static bool try_to_open(const char *path, void *library_ret) {
    *(void **)library_ret = libraries_open(path, 0);
    return *(void **)library_ret;
}

bool roctracer_load(char *why) {
    static bool loaded;
    if (loaded)
        return true;
    char resolved[PATH_MAX];
    const char *hip_path = realpath(runtime_path(), resolved) ? resolved : runtime_path();
    void *library = NULL;
    if (!roctracer_search(hip_path, try_to_open, &library)) {
        channel_explain(why, ROCTRACER_MISSING_FORMAT, hip_path);
        return false;
    }
    const char *missing = libraries_bind(library, functions, &roctracer);
    if (missing)
        channel_explain(why, "the job's roctracer lacks %s; gputap needs that of ROCm 5.4 or later", missing);
    return loaded = !missing;
}
