#include "probe/nvtx/sites.h"

#include "base/clock.h"
#include "base/hash.h"
#include "probe/channel.h"
#include "probe/libraries.h"

#define MAX_PROBES 32

uint16_t sites_add(const void *return_address) {
    uint64_t address = (uintptr_t)return_address, first = hash_word(0, address);
    for (uint64_t at = first; at - first < MAX_PROBES; at++) {
        struct nvtx_site *site = &session->nvtx.sites[at % NVTX_MAX_SITES];
        uint64_t seen = site->address;
        if (!seen && atomic_compare_exchange_strong(&site->address, &seen, address))
            session->nvtx.site_count++;
        else if (seen != address)
            continue;
        return at % NVTX_MAX_SITES + 1;
    }
    return 0;
}

static void note_function(const char *name, const unsigned char *code, size_t size, void *context) {
    struct nvtx_site *site = context;
    /* Less one, since a call may be the last thing in its function. */
    if (!site->function && site->address - 1 - (uintptr_t)code < size)
        site->function = channel_intern(name);
}

static bool name_if_inside(const struct dl_phdr_info *library, void *context) {
    struct nvtx_site *site = context;
    if (!libraries_segment_at(library, site->address))
        return false;
    site->library = channel_intern(libraries_file_name(library));
    site->offset = site->address - library->dlpi_addr;
    libraries_each_export_of(library, note_function, site);
    return true;
}

void sites_name(int64_t deadline_ns) {
    static uint32_t generation, named_count;
    uint32_t count = session->nvtx.site_count;
    if (generation == channel_generation && named_count == count)
        return;
    for (struct nvtx_site *site = session->nvtx.sites; site < session->nvtx.sites + NVTX_MAX_SITES; site++) {
        if (!site->address || site->is_named)
            continue;
        libraries_each(name_if_inside, site);
        site->is_named = true;
        if (clock_now_ns() > deadline_ns)
            return;
    }
    generation = channel_generation;
    named_count = count;
}
