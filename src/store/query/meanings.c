#include "store/query/meanings.h"

#include "base/memory.h"

#include <string.h>

static const char *const meanings[][2] = {
    {"gpu_chain", "One kernel, copy or memset, with the call, operator and line that caused it, or NULL."},
    {"range_stats",
     "One name of an operator, module, annotation or Python function, with its host and GPU time."},
    {"gaps", "One gap on a device, with its cause and what the host was doing. What is not known is NULL."},
    {"stream_gaps", "One gap on a stream, with its cause. A launch that is not known is NULL."},
    {"steps", "One marked or inferred step, with the time of the GPU in it."},
    {"kernel_stats",
     "One name of a kernel, with its family, durations and occupancy. What is not known is NULL."},
    {"flops_by_call", "One call of an operator whose FLOPs are counted. What is not known is NULL."},
    {"allocations", "One block of memory, with its line. A start or end outside the recording is NULL."},
    {"allocation_frames", "One frame on top of an allocation stack. parent_id is NULL for the outermost."},
    {"collectives", "One collective, matched across its ranks. What is not known is NULL."},
    {"collective_arrivals",
     "One rank in one collective, with its wait. collective_id is NULL if it has no match."},

    {"processes", "One process. What the profile does not say is NULL."},
    {"cards", "One GPU of one process. What the profile does not say is NULL."},
    {"sources", "One source of events of one process. Its times are NULL unless it was on."},
    {"bursts", "One stretch that a capture with a budget recorded. Time outside them is unknown, not idle."},
    {"warnings", "One thing that went wrong in the capture or the import."},

    {"names", "As stored: one distinct text."},
    {"args", "As stored: the arguments of events, as one JSON object."},
    {"threads", "As stored: one thread. See thread_names."},
    {"python_stacks", "As stored: one frame on top of a stack. See python_frames."},
    {"source_lines", "As stored: one line of source near a frame of the job's own code."},
    {"collective_specs", "As stored: what a trace says of one collective, beside its times."},
    {"python_samples", "As stored: one thread at one instant. See samples."},
    {"spans", "As stored: one operator, Python call, annotation or other range. See named_spans."},
    {"counters", "As stored: one value of a counter. See counter_values."},
    {"flows", "As stored: one point of an arrow between spans."},
    {"api_calls", "As stored: one call into the runtime or driver of a GPU. See calls."},
    {"gpu_events", "As stored: one kernel, copy or memset. See kernels and copies."},
    {"native_stacks", "As stored: one native or Python frame on top of a stack."},
    {"cpu_samples", "As stored: one sample of a thread on a CPU."},
    {"cpu_waits", "As stored: one stretch of a thread off the CPU."},
    {"cpu_times", "As stored: what the scheduler counted for one thread in one stretch of time."},
    {"syscall_events", "As stored: one system call. See syscalls."},
    {"connection_samples", "As stored: one TCP connection at one instant. See connections."},

    {"device_summary", "Summary: one device. See gpu_time."},
    {"kernel_summary", "Summary: one name of a kernel, copy or memset."},
    {"kernel_shapes", "Summary: one launch shape of a kernel on one device."},
    {"kernel_durations", "Summary: one bucket of the histogram of the durations of kernels."},
    {"kernel_origins", "Summary: one of the origins that account for most of the time of a kernel."},
    {"range_summary", "Summary: one kind and name of a range on the host. See range_stats."},
    {"gap_summary", "Summary: one cause of gaps on one device or stream."},
    {"host_delays", "Summary: the time that the job waited for its host, for one cause at one place."},
    {"host_episodes", "Summary: one of the costliest stretches of time of a cause in host_delays."},
    {"work_spots", "Summary: GPU work of one kind and origin that could take less time."},
    {"spot_stacks", "Summary: one stack that was sampled as such work was launched, or in a slow step."},
    {"late_host_summary", "Summary: one activity of the host while the GPU waited for it."},
    {"api_summary", "Summary: one name of a call on one thread."},
    {"python_summary", "Summary: one sampled stack of one thread."},
    {"gpu_gaps", "Summary: one of the 20 longest gaps of a device."},
    {"idle_stacks", "Summary: one stack that was sampled during one gap."},
    {"trailing_stacks", "Summary: one stack that was sampled after the last GPU event."},
    {"step_summary", "Summary: one step."},
    {"collective_events", "Summary: one collective on one rank."},
    {"cpu_summary", "Summary: one native stack of one thread."},
    {"cpu_threads", "Summary: one thread, with its time on and off the CPU."},
    {"syscall_summary", "Summary: one system call on one file or peer."},
    {"connection_summary", "Summary: one TCP connection. See connections."},
    {"counter_summary", "Summary: one series of a counter."},
    {"memory_settings", "As stored: one setting of the allocator. See allocator_settings."},
    {"memory_events", "As stored: one event of an allocator. See allocator_events."},
    {"memory_summary", "Summary: one space of one device, with its counts, peak and growth. -1 is unknown."},
    {"memory_moments", "Summary: the account at the end, the peak or a request. -1 is unknown."},
    {"memory_holders", "Summary: one of the largest stacks or lines by one measure."},
    {"memory_steps", "Summary: the memory of one step. -1 is unknown."},
    {"memory_frames", "Summary: one frame of a stack that the other memory summaries name."},
    {"nvtx_summary", "Summary: the NVTX ranges or marks of one kind, domain and name."},
    {"gc_summary", "Summary: the garbage collections of one generation."},
    {"operator_flops", "Summary: one operator with one set of sizes. See flops_by_operator."},
    {"step_flops", "Summary: the arithmetic of one step. See flops_by_step."},
};

const char *table_meaning(const char *name) {
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (strcmp(name, meanings[i][0]) == 0)
            return meanings[i][1];
    return "";
}
