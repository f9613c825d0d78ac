#include "report/json_parts.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
json_t *collectives_json(const struct cluster *cluster) {
    return json_null();
}
