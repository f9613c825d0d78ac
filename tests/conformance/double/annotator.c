/* A library that calls whichever ROCTX the job has loaded. */

#include <stdint.h>

void roctxMarkA(const char *message);
int roctxRangePushA(const char *message);
int roctxRangePop(void);
uint64_t roctxRangeStartA(const char *message);
void roctxRangeStop(uint64_t id);

/* Returns the depth of its inner range. */
int annotate(void) {
    roctxRangePushA("outer");
    uint64_t id = roctxRangeStartA("load");
    int depth = roctxRangePushA("inner");
    roctxMarkA("mark");
    roctxRangePop();
    roctxRangePop();
    roctxRangeStop(id);
    return depth;
}
