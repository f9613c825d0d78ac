#include "probe/nvtx/scan.h"

#include "probe/libraries.h"

#include <sys/param.h>

#define STEPS_AT_A_TIME 16384
#define FIRST_SLOT offsetof(struct nv_tx_globals, slots)
#define FIRST_INDEX_ENTRY offsetof(struct nv_tx_globals, index[1])

static bool has_header(const struct nv_tx_globals *globals) {
    return globals->callbacks_size == 16 && globals->version_size == 24 &&
           globals->version == NV_TX_VERSION && globals->state <= NV_TX_STATE_COMPLETE;
}

bool scan_is_table(const struct nv_tx_globals *globals) {
    size_t slots = 0;
    for (size_t i = 0; i < NV_TX_INDEX_SIZE; i++) {
        if (globals->index[i] && globals->index[i] != &globals->slots[slots++])
            return false;
    }
    return has_header(globals) && slots == NV_TX_SLOT_COUNT && !globals->index[NV_TX_INDEX_SIZE - 1];
}

struct stretch {
    uintptr_t start, end;
};

/* What a table could lie in: the part of a segment that comes from the file, and stays writable. Addresses
 * are the file's. */
static struct stretch data_of(const struct dl_phdr_info *library, const Elf64_Phdr *segment) {
    if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
        return (struct stretch){0};
    struct stretch data = {segment->p_vaddr, segment->p_vaddr + segment->p_filesz};
    for (const Elf64_Phdr *other = library->dlpi_phdr; other < library->dlpi_phdr + library->dlpi_phnum;
         other++)
        if (other->p_type == PT_GNU_RELRO && other->p_vaddr <= data.start)
            data.start = MAX(data.start, MIN(data.end, other->p_vaddr + other->p_memsz));
    data.start = roundup(data.start, sizeof(void *));
    return data.start < data.end ? data : (struct stretch){0};
}

static struct nv_tx_globals *candidate_at(const struct dl_phdr_info *library, uintptr_t address) {
    const Elf64_Phdr *segment = libraries_segment_at(library, library->dlpi_addr + address);
    struct stretch data = segment ? data_of(library, segment) : (struct stretch){0};
    struct nv_tx_globals *globals = (void *)(library->dlpi_addr + address);
    bool fits =
        address >= data.start && address + sizeof *globals <= data.end && address % sizeof(void *) == 0;
    return fits && has_header(globals) ? globals : NULL;
}

/* A table points at its own slots, so the relocations name it, and gigabytes of GPU code in the same segment
 * need not be read. The linker leaves a dead copy for each source file, which points at the live one. */
static void scan_relocations(const struct dl_phdr_info *library, const Elf64_Rela *all, size_t count,
                             struct scan *scan) {
    /* From the end: they are sorted by address, and most are for what is read-only by now. */
    uintptr_t lowest = UINTPTR_MAX;
    for (int i = 0; i < library->dlpi_phnum; i++) {
        struct stretch data = data_of(library, &library->dlpi_phdr[i]);
        lowest = data.end ? MIN(lowest, data.start) : lowest;
    }
    for (size_t limit = scan->position + STEPS_AT_A_TIME; !scan->found; scan->position++) {
        if (scan->position == limit)
            return;
        const Elf64_Rela *entry = scan->position < count ? &all[count - 1 - scan->position] : NULL;
        if (!entry || entry->r_offset < lowest)
            break;
        if (entry->r_offset - entry->r_addend == FIRST_INDEX_ENTRY - FIRST_SLOT)
            scan->found = candidate_at(library, entry->r_offset - FIRST_INDEX_ENTRY);
    }
    scan->is_done = true;
}

/* For a program at a fixed address, and a library with packed relocations. */
static void scan_data(const struct dl_phdr_info *library, struct scan *scan) {
    for (int i = 0; i < library->dlpi_phnum && !scan->found; i++) {
        struct stretch data = data_of(library, &library->dlpi_phdr[i]);
        uintptr_t at = MAX(data.start, scan->position), limit = at + STEPS_AT_A_TIME * sizeof(void *);
        for (; !scan->found && at + sizeof(struct nv_tx_globals) <= data.end; at += sizeof(void *)) {
            if (at == limit) {
                scan->position = at;
                return;
            }
            struct nv_tx_globals *globals = (void *)(library->dlpi_addr + at);
            bool is_live =
                globals->index[1] == globals->slots || (uintptr_t)globals->index[1] == at + FIRST_SLOT;
            scan->found = is_live && has_header(globals) ? globals : NULL;
        }
    }
    scan->is_done = true;
}

void scan_continue(const struct dl_phdr_info *library, struct scan *scan) {
    size_t count;
    const Elf64_Rela *relocations = libraries_relative_relocations(library, &count);
    if (count)
        scan_relocations(library, relocations, count, scan);
    else
        scan_data(library, scan);
}

static bool is_data(const struct dl_phdr_info *library, const void *pointer) {
    const Elf64_Phdr *segment = libraries_segment_at(library, (uintptr_t)pointer);
    struct stretch data = segment ? data_of(library, segment) : (struct stretch){0};
    uintptr_t address = (uintptr_t)pointer - library->dlpi_addr;
    return address >= data.start && address + sizeof(void *) <= data.end && address % sizeof(void *) == 0;
}

static bool lists_modules(const struct dl_phdr_info *library, void ***const *list) {
    static const size_t slot_counts[NV_TX_MODULE_COUNT] = {15, 8, 14, 6, 14, 6};
    for (size_t module = 0; module < NV_TX_MODULE_COUNT; module++)
        for (size_t id = 0, last = slot_counts[module] + 1; id <= last; id++) {
            void ***entry = list[module] + id;
            if (!is_data(library, entry) ||
                (id == 0 || id == last ? *entry != NULL : !is_data(library, *entry)))
                return false;
        }
    return true;
}

void ***const *scan_older_library(const struct dl_phdr_info *library) {
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &library->dlpi_phdr[i];
        if (segment->p_type != PT_GNU_RELRO)
            continue;
        void ***const *words = (void *)(library->dlpi_addr + segment->p_vaddr);
        for (size_t at = 0; at + NV_TX_MODULE_COUNT <= MIN(segment->p_memsz / sizeof *words, STEPS_AT_A_TIME);
             at++)
            if (lists_modules(library, words + at))
                return words + at;
    }
    return NULL;
}
