/* A library for known_stacks.cpp to load, and for known_python.py to call. INNER names its hidden function.
 */

#define FRAME __attribute__((noinline))

FRAME static void INNER(long turns) {
    for (long i = 0, product = 3; i < turns; i++)
        __asm__ volatile("imul %0, %0" : "+r"(product));
}

#define CALLS(name, parameter, call) \
    FRAME void name(parameter) {     \
        call;                        \
        __asm__ volatile("");        \
    }

CALLS(plugin_enter, long turns, INNER(turns))
CALLS(work_left, long turns, INNER(turns + 1))
CALLS(work_right, long turns, INNER(turns + 2))
CALLS(call_back, void (*function)(void), function())
