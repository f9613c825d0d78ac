#include "observe/python/thread_states.h"

#define MAX_INTERPRETERS 1024

struct gil {
    uint64_t address;
    uint64_t holder; /* the address of a thread state, or 0 */
    bool is_collecting;
};

static struct gil read_gil(const struct python_reader *reader, const struct python_layout *layout,
                           uint64_t runtime, uint64_t interpreter) {
    const struct python_offsets *at = &layout->at;
    struct gil gil = {.address = runtime + at->runtime_gil};
    if (!at->runtime_gil && !python_read_word(reader, interpreter + at->interpreter_gil, &gil.address))
        return (struct gil){0};
    size_t holder = at->gil_holder - at->gil_start, locked = at->gil_locked - at->gil_start;
    uint8_t copy[PYTHON_MAX_HEADER_SIZE];
    if (!python_read(reader, gil.address, copy, (holder > locked ? holder : locked) + sizeof(uint64_t)) ||
        int_at(copy, locked) <= 0)
        return gil;
    gil.holder = word_at(copy, holder);
    uint64_t collector = (layout->minor == 8 ? runtime : interpreter) + at->interpreter_gc;
    gil.is_collecting =
        python_read(reader, collector + at->gc_collecting, copy, sizeof(int)) && int_at(copy, 0);
    return gil;
}

static bool read_threads(const struct python_reader *reader, const struct python_layout *layout,
                         uint64_t interpreter, struct gil gil, bool is_main,
                         struct python_thread_states *states) {
    const struct python_offsets *at = &layout->at;
    uint64_t thread;
    if (!python_read_word(reader, interpreter + at->interpreter_threads, &thread))
        return false;
    struct cycle_guard guard = {0};
    uint8_t copy[PYTHON_MAX_HEADER_SIZE];
    for (; thread; thread = word_at(copy, at->thread_next)) {
        if (states->count == PYTHON_MAX_THREADS || cycle_guard_trips(&guard, thread) ||
            !python_read(reader, thread, copy, layout->thread_size) ||
            word_at(copy, at->thread_interpreter) != interpreter)
            return false;
        states->items[states->count++] = (struct python_thread_state){
            .address = thread,
            .pthread = word_at(copy, at->thread_pthread),
            .serial = word_at(copy, at->thread_serial),
            .gil = gil.address,
            .holds_gil = thread == gil.holder,
            .in_gc = thread == gil.holder && gil.is_collecting,
            .in_main_interpreter = is_main,
        };
    }
    return true;
}

bool python_thread_states_read(const struct python_reader *reader, const struct python_layout *layout,
                               uint64_t runtime, struct python_thread_states *states) {
    const struct python_offsets *at = &layout->at;
    states->count = 0;
    uint64_t interpreter, next;
    if (!python_read_word(reader, runtime + at->runtime_interpreters, &interpreter))
        return false;
    struct cycle_guard guard = {0};
    for (int count = 0; interpreter; interpreter = next, count++) {
        if (count == MAX_INTERPRETERS || cycle_guard_trips(&guard, interpreter) ||
            !python_read_word(reader, interpreter + at->interpreter_next, &next) ||
            !read_threads(reader, layout, interpreter, read_gil(reader, layout, runtime, interpreter), !next,
                          states))
            return false;
    }
    return true;
}

bool python_thread_state_is_current(const struct python_reader *reader, const struct python_layout *layout,
                                    const struct python_thread_state *state) {
    uint8_t copy[PYTHON_MAX_HEADER_SIZE];
    return python_read(reader, state->address, copy, layout->thread_size) &&
           word_at(copy, layout->at.thread_pthread) == state->pthread &&
           word_at(copy, layout->at.thread_serial) == state->serial;
}
