#include "probe/nvtx/table.h"

#include "probe/nvtx/calls.h"
#include "probe/nvtx/scan.h"

#include <stdatomic.h>

/* `index` begins with a null and ends with one. Returns what follows it. */
static void ***add_module(struct table *table, int module, void ***index) {
    unsigned id = 1;
    for (; index[id] && table->slot_count < NV_TX_SLOT_COUNT; id++)
        table->slots[table->slot_count++] =
            (struct slot){(void *_Atomic *)index[id], calls_entry(table->number, module, id), NULL};
    return index + id + 1;
}

bool table_is_ready(struct table *table) {
    if (!table->globals)
        return true;
    if (!scan_is_table(table->globals))
        return false;
    void ***index = table->globals->index, ***end = index + NV_TX_INDEX_SIZE - 1;
    if (!table->slot_count)
        for (int module = 1; index < end; module++)
            index = add_module(table, module, index);
    return true;
}

void table_add_modules(struct table *table, void ***const *modules) {
    for (int module = 1; module <= NV_TX_MODULE_COUNT; module++)
        add_module(table, module, modules[module - 1]);
}

static bool has_looked_for_a_tool(const struct table *table) {
    return table->globals && table->globals->state != NV_TX_STATE_FRESH;
}

enum table_owner table_owner(const struct table *table) {
    bool has_looked = has_looked_for_a_tool(table);
    if (has_looked && table->globals->state != NV_TX_STATE_COMPLETE)
        return OWNER_UNSURE;
    size_t ours = 0, own = 0;
    for (const struct slot *slot = table->slots; slot < table->slots + table->slot_count; slot++) {
        uintptr_t function = (uintptr_t)*slot->address;
        if (function == (uintptr_t)slot->ours)
            ours++;
        else if (!has_looked && function >= table->library_start && function < table->library_end)
            own++;
        else if (function)
            return OWNER_OTHER_TOOL;
    }
    return ours == table->slot_count ? OWNER_PROBE : own ? OWNER_NOT_YET : OWNER_NONE;
}

/* Every slot is taken, since a first call through any would null them all. So a table that has not looked for
 * a tool can be handed back in that state, and a profiler that the job starts later still gets it. */
void table_hook(struct table *table) {
    bool is_fresh = table_owner(table) == OWNER_NOT_YET;
    for (struct slot *slot = table->slots; slot < table->slots + table->slot_count; slot++) {
        void *seen = is_fresh ? *slot->address : NULL;
        slot->original = seen == slot->ours ? NULL : seen;
        atomic_compare_exchange_strong(slot->address, &seen, slot->ours);
    }
}

void table_unhook(struct table *table) {
    /* A later tool would crash on our handles. The call that got one would have ended the search anyway. */
    bool stays_fresh = !calls_take_gave_handle(table->number) && table_owner(table) == OWNER_PROBE;
    for (struct slot *slot = table->slots; slot < table->slots + table->slot_count; slot++) {
        void *seen = slot->ours,
             *original = stays_fresh && !has_looked_for_a_tool(table) ? slot->original : NULL;
        /* After the search, a slot's first function would call itself for ever. */
        if (atomic_compare_exchange_strong(slot->address, &seen, original) && has_looked_for_a_tool(table))
            atomic_compare_exchange_strong(slot->address, &original, NULL);
    }
}
