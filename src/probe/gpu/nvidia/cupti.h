#pragma once

/* Finds and loads NVIDIA's tracing library in the job. */

#include "probe/gpu/nvidia/abi.h"

#include <stdbool.h>

struct cupti {
    int (*get_version)(uint32_t *version_ret);
    int (*describe_result)(int result, const char **text_ret);
    int (*subscribe)(void **subscriber_ret, nv_callback *callback, void *user);
    int (*unsubscribe)(void *subscriber);
    int (*enable_callback)(uint32_t enable, void *subscriber, uint32_t domain, uint32_t id);
    int (*name_callback)(uint32_t domain, uint32_t id, const char **name_ret);
    int (*set_clock)(uint64_t (*read_clock)(void));
    int (*set_buffer_callbacks)(nv_buffer_requested *requested, nv_buffer_completed *completed);
    int (*enable_activity)(uint32_t kind);
    int (*disable_activity)(uint32_t kind);
    int (*flush)(uint32_t flags);
    int (*next_record)(uint8_t *buffer, size_t used, const uint32_t **record);
    int (*count_dropped)(void *context, uint32_t stream, size_t *count_ret);
    int (*finalize)(void);
    /* May be NULL. */
    int (*get_stream_id)(void *context, void *stream, uint8_t is_per_thread, uint32_t *id_ret);
};

/* Filled by cupti_load. */
extern struct cupti cupti;

bool cupti_load(char *why);
/* From CUDA 12.6. An older one crashes on graph calls from several threads at once, and finalizing it breaks
 * an open graph capture and, up to 12.4.0, every graph that it has traced. */
bool cupti_is_safe_with_graphs(void);
const char *cupti_result_text(int result);
