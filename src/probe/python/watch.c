#pragma GCC diagnostic ignored "-Wunused-parameter"
#include "probe/python/watch.h"
#include "probe/channel.h"

struct python_api py;
py_object *py_attribute(py_object *object, const char *name) {
    return NULL;
}
long py_integer_attribute(py_object *object, const char *name, long fallback) {
    return fallback;
}
py_object *py_module_names(const char *name) {
    return NULL;
}
enum watch_state watch_tick(const struct watch_list *list, char *reason) {
    channel_explain(reason, "placeholder");
    return WATCH_OFF;
}
void watch_stop(char *remains) {}
void watch_forget(void) {}
enum watch_finding watch_finding(size_t index) {
    return WATCH_NO_MODULE;
}
py_object *watch_variable(const struct watch_call *call, const char *name) {
    return NULL;
}
bool watch_run_task(void (*task)(void)) {
    return false;
}
