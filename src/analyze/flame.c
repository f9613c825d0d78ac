#include "analyze/flame.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
int flame_scan(struct profile *profile, size_t process, enum flame_kind kind,
               void (*take)(void *context, const struct flame_stack *stack), void *context,
               struct error *err) {
    return 0;
}
