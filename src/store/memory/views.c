#include "store/query/views.h"

const struct view memory_views[] = {
    /* clang-format off */
    {"allocator_events", "One event of an allocator, or one thing that it listed. What is not known is NULL.",
     "SELECT e.process, space, device, time_ns, action, " KNOWN("address") KNOWN("bytes")
     KNOWN("requested_bytes") "stream, p.text AS pool, " KNOWN("tid") "nullif(native_stack_id, 0) AS stack_id, "
     "CASE WHEN reserved_bytes > 0 THEN allocated_bytes END AS allocated_bytes, " KNOWN("reserved_bytes")
     "CASE WHEN action = 'oom' AND device_free_bytes >= 0 THEN device_free_bytes END AS device_free_bytes"
     " FROM memory_events e" TEXT_OF("names", "p", "pool_id")},
    {"allocator_settings", "One setting of the allocator, as text. No column is NULL.",
     "SELECT e.process, n.text AS name, v.text AS value"
     " FROM memory_settings e" NAME TEXT_OF("names", "v", "value_id")},
    /* clang-format on */
    {0},
};
