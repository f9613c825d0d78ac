#include "probe/nvtx/catalogue.h"

#include "base/clock.h"
#include "base/hash.h"
#include "probe/libraries.h"
#include "probe/nvtx/scan.h"
#include "wire/nvtx.h"

#include <fnmatch.h>
#include <stdlib.h>

#define LIBRARY_SLOTS 1024

struct library {
    uint64_t identity;
    uint64_t seen_in_walk;
    struct scan scan;
    struct table *table;
    struct library *next;
};

static struct {
    struct library *slots[LIBRARY_SLOTS], *by_number[NVTX_MAX_TABLES];
    unsigned last_number;
    uint64_t walks;
    unsigned long long loads, unloads; /* as of the last walk */
    struct catalogue_notes notes;
} catalogue;

/* The same file at the same address has its table in the same place. */
static uint64_t identify(const struct dl_phdr_info *info) {
    uint64_t layout = hash_bytes(info->dlpi_phdr, info->dlpi_phnum * sizeof *info->dlpi_phdr);
    return hash_word(hash_word(layout, info->dlpi_addr),
                     hash_bytes(info->dlpi_name, strlen(info->dlpi_name)));
}

static struct library *find_library(const struct dl_phdr_info *info) {
    uint64_t identity = identify(info);
    struct library **link = &catalogue.slots[identity % LIBRARY_SLOTS];
    while (*link && (*link)->identity != identity)
        link = &(*link)->next;
    if (*link || !(*link = calloc(1, sizeof **link)))
        return *link;
    (*link)->identity = identity;
    /* CUPTI is a tool itself, and annotates only its own work. */
    (*link)->scan.is_done = fnmatch("libcupti*", libraries_file_name(info), 0) == 0;
    return *link;
}

/* Numbers go round, so that records on their way to the recorder keep their meaning. */
static struct table *add_table(struct library *library, const struct dl_phdr_info *info) {
    for (int tries = 0; tries < NVTX_MAX_TABLES; tries++) {
        unsigned number = ++catalogue.last_number % NVTX_MAX_TABLES;
        if (catalogue.by_number[number] || !(library->table = calloc(1, sizeof *library->table)))
            continue;
        catalogue.by_number[number] = library;
        library->table->number = number;
        libraries_extent(info, &library->table->library_start, &library->table->library_end);
        return library->table;
    }
    catalogue.notes.has_too_many = true;
    return NULL;
}

static void forget_unloaded(void) {
    for (size_t i = 0; i < LIBRARY_SLOTS; i++)
        for (struct library **link = &catalogue.slots[i], *library; (library = *link);) {
            if (library->seen_in_walk == catalogue.walks) {
                link = &library->next;
                continue;
            }
            if (library->table)
                catalogue.by_number[library->table->number] = NULL;
            *link = library->next;
            free(library->table);
            free(library);
        }
}

struct walk {
    int64_t deadline_ns;
    bool has_begun, is_needless;
};

static void study(struct library *library, const struct dl_phdr_info *info, struct walk *walk) {
    while (!library->scan.is_done && clock_now_ns() < walk->deadline_ns)
        scan_continue(info, &library->scan);
    catalogue.notes.is_complete &= library->scan.is_done;
    if (!library->scan.is_done)
        return;
    if (library->scan.found) {
        if (!library->table && add_table(library, info))
            library->table->globals = library->scan.found;
        catalogue.notes.has_python_package |= strstr(info->dlpi_name, "/nvtx/_lib/") != NULL;
    } else if (!library->table && fnmatch("libnvToolsExt*", libraries_file_name(info), 0) == 0) {
        void ***const *modules = scan_older_library(info);
        if (modules && add_table(library, info))
            table_add_modules(library->table, modules);
        catalogue.notes.awaits_older |= !modules;
    }
}

static bool visit_library(const struct dl_phdr_info *info, void *context) {
    struct walk *walk = context;
    if (!walk->has_begun) {
        walk->has_begun = true;
        walk->is_needless = catalogue.notes.is_complete && !catalogue.notes.awaits_older &&
                            info->dlpi_adds == catalogue.loads && info->dlpi_subs == catalogue.unloads;
        if (walk->is_needless)
            return true;
        catalogue.walks++;
        catalogue.loads = info->dlpi_adds;
        catalogue.unloads = info->dlpi_subs;
        catalogue.notes = (struct catalogue_notes){.is_complete = true};
    }
    struct library *library = find_library(info);
    if (library) {
        library->seen_in_walk = catalogue.walks;
        study(library, info, walk);
    }
    return false;
}

struct catalogue_notes catalogue_update(int64_t deadline_ns) {
    struct walk walk = {.deadline_ns = deadline_ns};
    libraries_hold_forks();
    libraries_each(visit_library, &walk);
    if (!walk.is_needless)
        forget_unloaded();
    libraries_allow_forks();
    return catalogue.notes;
}

struct table_visit {
    table_visitor *visit;
    void *context;
};

static void visit_if_ready(const struct library *library, const struct table_visit *visit) {
    if (library && library->table && table_is_ready(library->table))
        visit->visit(library->table, visit->context);
}

static bool visit_tables(const struct dl_phdr_info *info, void *context) {
    if (info->dlpi_subs != catalogue.unloads) {
        visit_if_ready(find_library(info), context);
        return false;
    }
    for (size_t number = 0; number < NVTX_MAX_TABLES; number++)
        visit_if_ready(catalogue.by_number[number], context);
    return true;
}

void catalogue_each_table(table_visitor *visit, void *context) {
    libraries_each(visit_tables, &(struct table_visit){visit, context});
}
