#include "import/collective.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
bool collective_name_is_likely(const char *name) {
    return false;
}
uint32_t collective_of_event(struct sink *sink, uint32_t name, const char *args, size_t args_size) {
    return 0;
}
