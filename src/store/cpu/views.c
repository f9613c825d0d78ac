#include "store/query/views.h"

#define TOP_FRAME " LEFT JOIN native_frames f ON f.process = e.process AND f.stack_id = e.stack_id"

const struct view cpu_views[] = {
    /* clang-format off */
    {"native_frames", "One native or Python frame, or a mark, on top of a stack. parent_id is NULL for the outermost.",
     "SELECT e.process, e.id AS stack_id, " KNOWN("parent_id") "kind, n.text AS function, f.text AS file, "
     KNOWN("line") "CASE WHEN kind = 'native' THEN address END AS address"
     " FROM native_stacks e" TEXT_OF("names", "n", "function_id") TEXT_OF("names", "f", "file_id")},
    {"native_stack_frames", "One frame of one stack that has a sample or a wait. depth is 0 for the innermost.",
     "WITH RECURSIVE walk(process, stack_id, depth, frame_id) AS ("
     "SELECT DISTINCT process, stack_id, 0, stack_id FROM cpu_summary WHERE stack_id <> 0 UNION ALL "
     "SELECT w.process, w.stack_id, depth + 1, parent_id FROM walk w JOIN native_stacks s"
     " ON s.process = w.process AND s.id = w.frame_id WHERE parent_id <> 0 AND parent_id < s.id) "
     "SELECT w.process, w.stack_id, depth, kind, function, file, line"
     " FROM walk w JOIN native_frames f ON f.process = w.process AND f.stack_id = w.frame_id"},
    {"native_samples", "One sample of a thread on a CPU, with its innermost frame.",
     "SELECT e.process, time_ns, weight_ns, tid, f.function, f.file, f.line, e.stack_id, "
     "in_kernel <> 0 AS in_kernel, python FROM cpu_samples e" TOP_FRAME},
    {"thread_waits", "One stretch of a thread off the CPU. A stack or a delay that is not known is NULL.",
     "SELECT e.process, start_ns, end_ns, end_ns - start_ns AS duration_ns, tid, e.kind, "
     "CASE WHEN queued_ns >= 0 THEN least(queued_ns, end_ns - start_ns) END AS queued_ns, f.function, f.file, "
     "f.stack_id, CASE WHEN e.stack_id <> 0 THEN python END AS python FROM cpu_waits e" TOP_FRAME},
    {"thread_time", "One thread, with its time on a CPU, in the run queue and blocked. Only name can be NULL.",
     "SELECT e.process, e.tid, t.name, watched_ns, on_cpu_ns, queued_ns, blocked_ns, sampled_ns, switches, "
     "is_probe <> 0 AS is_probe"
     " FROM cpu_threads e LEFT JOIN thread_names t ON t.process = e.process AND t.tid = e.tid"},
    /* clang-format on */
    {0},
};
