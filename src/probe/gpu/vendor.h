#pragma once

/* One maker's GPUs. Every function runs on the probe's thread. One that fails writes the cause and the fix
 * into `why`. */

#include "wire/session.h"

struct gpu_vendor {
    const char *driver_name, *tracer_name; /* for messages */
    /* Whether the job has this vendor's driver loaded. */
    bool (*is_loaded)(void);
    /* Where gputap cannot trace the vendor at all. It then has none of the functions below. */
    const char *why_untraced;
    /* Routes the job's calls into the driver through the gate. A tracer that can come and go while the job
     * calls the driver needs no gate: it has `cut_off` in place of this, of `abandon` and of the three for
     * endless work. */
    bool (*install_gate)(char *why);
    /* From now on the job's new calls and work are not recorded, and `is_drained` does not wait for them. */
    void (*cut_off)(void);
    /* Whether the job has begun to use the driver. The probe never does so in its place. */
    bool (*is_initialised)(void);
    /* Does all of starting that can be done while the job runs. */
    bool (*prepare)(char *why);
    /* Starting waits for all queued GPU work, with no deadline, and freezes the job's other threads until
     * then. These tell beforehand whether that work ends. The first says if there is doubt; the second, with
     * the gate closed, marks the work queued so far; the third never waits. */
    bool (*may_have_endless_work)(void);
    void (*mark_queued_work)(void);
    bool (*is_marked_work_done)(void);
    /* With the gate closed. On failure nothing is left on. */
    bool (*start)(char *why);
    /* Begins a capture on tracing that is on, also if it is left over from an earlier capture. */
    void (*resume)(void);
    /* Sends finished records; with `flush`, also those that the tracer still holds. */
    void (*collect)(bool flush);
    /* Whether the job has asked for the tracer itself, and is waiting for us to leave. */
    bool (*is_wanted_by_job)(void);
    /* With the gate closed: whether all traced work has finished. It never waits for the GPU. */
    bool (*is_drained)(void);
    /* With the gate closed and the GPU drained: removes the tracer, or writes what remains into `note`. */
    void (*stop)(char *note);
    /* Ends a capture while tracing stays on: sends what is finished and counts the rest as dropped. */
    void (*abandon)(void);
    /* Once the hooks are gone, whether or not tracing ever started. */
    void (*release)(void);
    void (*describe_devices)(struct session_device *devices);
};

extern const struct gpu_vendor amd_vendor, nvidia_vendor, ppu_vendor;
