#include "attach/landing.h"

#include "attach/embedded.h"
#include "base/cleanup.h"

#include <cpuid.h>
#include <link.h>
#include <string.h>
#include <sys/random.h>

#define PAGE_BYTES UINT64_C(4096)
#define USER_SPACE_END (UINT64_C(1) << 47)

/* Both naming schemes of each: glibc before 2.34 has the version in the file's name. */
#define LIBC_PATTERN "libc[.-][s2]*"
#define LIBPTHREAD_PATTERN "libpthread[.-][s2]*"
#define LIBDL_PATTERN "libdl[.-][s2]*"
#define LOADER_PATTERN "ld-[l2]*.so*"

static int still_loading(const struct process *process, struct error *err) {
    error_set(err, "process %d is still being loaded; try again in a moment", process->pid);
    err->number = EAGAIN;
    return -1;
}

static int explain_missing_libc(const struct process *process, const struct maps *maps, struct error *err) {
    if (maps_find_file(maps, LOADER_PATTERN) || maps->mappings.count == 0)
        return still_loading(process, err);
    struct image program;
    if (!image_open_program(process, maps, &program))
        return error_set(err, "process %d is not a 64-bit x86 program, which the probe needs", process->pid);
    for (int i = 0; i < program.segment_count; i++)
        if (program.segments[i].p_type == PT_INTERP)
            return error_set(err,
                             "process %d uses musl or another C library than glibc, which the probe needs; "
                             "run the job on a glibc image, such as Debian or Ubuntu",
                             process->pid);
    return error_set(err,
                     "process %d is statically linked, so it cannot load the probe; link it dynamically "
                     "(without -static)",
                     process->pid);
}

static bool loader_is_at_rest(const struct process *process, const struct maps *maps) {
    struct image loader;
    struct r_debug debug;
    return image_open_file(process, maps, LOADER_PATTERN, &loader) &&
           process_read(process, image_find_symbol(&loader, "_r_debug"), &debug, sizeof debug) &&
           debug.r_map && debug.r_state == RT_CONSISTENT;
}

/* Before glibc 2.34 threads and dlopen live in libraries of their own. */
static uint64_t find_function(const struct image *libc, const struct image *split_off, const char *name) {
    uint64_t address = image_find_symbol(libc, name);
    return address ? address : image_find_symbol(split_off, name);
}

static int find_functions(const struct image *libc, const struct maps *maps, struct landing *landing,
                          struct error *err) {
    struct image libpthread, libdl;
    image_open_file(libc->process, maps, LIBPTHREAD_PATTERN, &libpthread);
    image_open_file(libc->process, maps, LIBDL_PATTERN, &libdl);
    struct boot_functions found = {
        .errno_location = image_find_symbol(libc, "__errno_location"),
        .pthread_create = find_function(libc, &libpthread, "pthread_create"),
        .pthread_detach = find_function(libc, &libpthread, "pthread_detach"),
        .dlopen = find_function(libc, &libdl, "dlopen"),
        .dlsym = find_function(libc, &libdl, "dlsym"),
        .dlerror = find_function(libc, &libdl, "dlerror"),
    };
    if (!found.errno_location || !found.pthread_create || !found.pthread_detach || !found.dlopen ||
        !found.dlsym || !found.dlerror)
        return error_set(err,
                         "process %d runs on a glibc before 2.34 without libpthread and libdl, which the "
                         "probe needs; link it with -lpthread -ldl",
                         libc->process->pid);
    landing->functions = found;
    landing->syscall_function = image_find_symbol(libc, "syscall");
    return 0;
}

static int find_locking_code(const struct image *libc, const struct maps *maps, struct landing *landing,
                             struct error *err) {
    const struct mapping *loader = maps_find_file(maps, LOADER_PATTERN);
    const struct mapping *libpthread = maps_find_file(maps, LIBPTHREAD_PATTERN);
    LIST_EACH (mapping, &maps->mappings) {
        struct image image;
        if (strcmp(mapping->path, "[vdso]") == 0)
            landing->vdso = (struct address_range){mapping->start, mapping->end};
        /* Reading a device's mapping can have effects of its own. */
        if (strncmp(mapping->path, "/dev/", 5) == 0 && strncmp(mapping->path, "/dev/shm/", 9) != 0)
            continue;
        if (!maps_is_image_start(maps, mapping) || !image_open(libc->process, mapping->start, &image))
            continue;
        if (image_find_symbol(&image, "__tsan_init") || image_find_symbol(&image, "__msan_init"))
            return error_set(err,
                             "process %d runs under a thread or memory sanitizer, which a thread from "
                             "outside would crash; profile a build without it",
                             libc->process->pid);
        bool is_glibc = image.start == libc->start || mapping == loader || mapping == libpthread;
        if (!is_glibc && !image_find_symbol(&image, "calloc"))
            continue;
        *LIST_APPEND(&landing->locking_code) = (struct address_range){image.start, image.end};
        landing->has_own_allocator |= !is_glibc;
    }
    return 0;
}

/* The rest of the last page of a code segment is mapped executable, and nothing refers to it. */
static uint64_t find_padding(const struct image *image) {
    struct embedded_file code = embedded_boot_code();
    static const unsigned char zeros[PAGE_BYTES];
    for (int i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        uint64_t end = image->bias + segment->p_vaddr + segment->p_memsz;
        uint64_t page_end = (end + PAGE_BYTES - 1) & ~(PAGE_BYTES - 1);
        /* Another release's boot code may be there, and in use: only zeros and our own will do. */
        unsigned char held[PAGE_BYTES];
        for (uint64_t at = page_end - code.size; at >= end && at < page_end; at -= code.size)
            if (process_read(image->process, at, held, code.size) &&
                (memcmp(held, zeros, code.size) == 0 || memcmp(held, code.bytes, code.size) == 0))
                return at;
    }
    return 0;
}

static uint64_t find_code_address(const struct process *process, const struct maps *maps) {
    /* Only images that are never unloaded; libc's own neighbours come before the job's. */
    static const char *const hosts[] = {LIBC_PATTERN,    LOADER_PATTERN,     NULL,
                                        "libm[.-][s2]*", "libstdc++.so*",    "libgcc_s.so*",
                                        "libpython3*",   LIBPTHREAD_PATTERN, LIBDL_PATTERN};
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        struct image image;
        bool opened = hosts[i] ? image_open_file(process, maps, hosts[i], &image)
                               : image_open_program(process, maps, &image);
        uint64_t address = opened ? find_padding(&image) : 0;
        if (address)
            return address;
    }
    return 0;
}

/* At random in the middle of the largest hole, so that neither the job nor another gputap takes it. */
static uint64_t find_mailbox_address(const struct maps *maps) {
    struct address_range hole = {0};
    uint64_t previous_end = 0, random = 0;
    LIST_EACH (mapping, &maps->mappings) {
        /* Lines can overlap, where the job changed its mappings while they were read. */
        if (mapping->start < USER_SPACE_END && mapping->start > previous_end + (hole.end - hole.start))
            hole = (struct address_range){previous_end, mapping->start};
        previous_end = mapping->end;
    }
    uint64_t quarter = (hole.end - hole.start) / 4;
    if (getrandom(&random, sizeof random, 0) < 0 || !quarter)
        return 0;
    return (hole.start + 2 * quarter + random % quarter) & ~(PAGE_BYTES - 1);
}

static bool cpu_has_xsave(void) {
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_OSXSAVE);
}

int landing_find(const struct process *process, struct landing *landing, struct error *err) {
    *landing = (struct landing){0};
    if (!cpu_has_xsave())
        return error_set(err, "this processor lacks XSAVE, which loading the probe needs; in a virtual "
                              "machine, pass the host's CPU model through");
    AUTO(maps_free) struct maps maps;
    if (maps_read(process, &maps, err) < 0)
        return -1;
    struct image libc;
    if (!image_open_file(process, &maps, LIBC_PATTERN, &libc) ||
        !image_find_symbol(&libc, "gnu_get_libc_version"))
        return explain_missing_libc(process, &maps, err);
    if (!loader_is_at_rest(process, &maps))
        return still_loading(process, err);
    if (find_functions(&libc, &maps, landing, err) < 0 || find_locking_code(&libc, &maps, landing, err) < 0)
        return -1;
    landing->code_address = find_code_address(process, &maps);
    landing->mailbox_address = find_mailbox_address(&maps);
    if (!landing->code_address || !landing->mailbox_address)
        return error_set(err,
                         "process %d has no room for the %zu bytes that load the probe; start it with "
                         "LD_PRELOAD=libpthread.so.0, which has",
                         process->pid, embedded_boot_code().size);
    return 0;
}

void landing_free(struct landing *landing) {
    free(landing->locking_code.items);
    *landing = (struct landing){0};
}
