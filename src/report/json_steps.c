#include "report/json_parts.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
void add_step_keys(json_t *process, const struct analysis *analysis) {
    json_object_update_new(process, json_pack("{s[] s[]}", "steps", "inferred_steps"));
}
