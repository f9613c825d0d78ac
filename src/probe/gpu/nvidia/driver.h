#pragma once

/* libcuda, as the job has loaded it. */

#include "wire/session.h"

struct driver {
    int (*get_version)(int *version_ret);
    int (*count_devices)(int *count_ret);
    int (*get_name)(char *name_ret, int size, int device);
    int (*get_uuid)(uint8_t *uuid_ret, int device);
    int (*get_total_memory)(size_t *bytes_ret, int device);
    int (*get_attribute)(int *value_ret, int attribute, int device);
    int (*get_primary_state)(int device, unsigned *flags_ret, int *active_ret);
    int (*retain_primary)(void **context_ret, int device);
    int (*release_primary)(int device);
    int (*set_context)(void *context);
    int (*exchange_capture_mode)(int *mode);
    int (*is_capturing)(uint64_t stream, int *status_ret);
    int (*create_event)(void **event_ret, unsigned flags);
    int (*record_event)(void *event, void *stream);
    int (*record_context_event)(void *context, void *event); /* NULL before CUDA 12.5 */
    int (*query_event)(void *event);
    int (*destroy_event)(void *event);
};

/* Filled by driver_install_gate. */
extern struct driver driver;

bool driver_is_loaded(void);
/* Fills in `driver` without the gate. */
bool driver_can_be_asked(void);
bool driver_install_gate(char *why);
bool driver_is_initialised(void);
/* The newest CUDA that the driver can run: 12, 13. */
int driver_cuda_major(void);
void driver_describe_devices(struct session_device *devices);
