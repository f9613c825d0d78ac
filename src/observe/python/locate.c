#include "observe/python/locate.h"

#include "base/cleanup.h"
#include "observe/python/scan.h"

#define MAX_IMAGES 4096
#define MAX_SCANNED_IMAGES 4

/* What one program or library tells. A runtime of 0 was not found. */
struct candidate {
    uint64_t runtime;
    struct python_version version;
};

/* Releases that export no Py_Version, each with a function that it was the first to export. */
static const struct {
    const char *symbol;
    int minor;
} first_exports[] = {{"PyGC_Enable", 10}, {"PyFrame_GetCode", 9}, {"PyConfig_Clear", 8}, {"Py_UTF8Mode", 7}};

static bool read_process(void *process, uint64_t address, void *buffer, size_t size) {
    return process_read(process, address, buffer, size);
}

static bool load_layout(const struct process *process, const struct candidate *candidate,
                        struct python_layout *layout) {
    struct python_reader reader = {read_process, (void *)process};
    return candidate->version.major == 3 &&
           python_layout_load(candidate->version.minor, &reader, candidate->runtime, layout);
}

static bool read_cookie_version(const struct process *process, struct candidate *candidate) {
    uint64_t words[2];
    if (!process_read(process, candidate->runtime, words, sizeof words) ||
        memcmp(words, PYTHON_DEBUG_COOKIE, sizeof *words) != 0)
        return false;
    candidate->version = python_version_unpack(words[1]);
    return true;
}

/* Works before the interpreter has started, too. */
static bool read_exported_version(const struct image *image, struct python_version *version) {
    uint64_t address = image_find_symbol(image, "Py_Version"), packed;
    if (address && process_read(image->process, address, &packed, sizeof packed)) {
        *version = python_version_unpack(packed);
        return true;
    }
    if (python_scan_version(image, version))
        return true;
    for (size_t i = 0; i < COUNT_OF(first_exports); i++) {
        if (image_find_symbol(image, first_exports[i].symbol)) {
            *version = (struct python_version){.major = 3, .minor = first_exports[i].minor, .patch = -1};
            return true;
        }
    }
    return false;
}

static bool examine_symbols(const struct image *image, const struct image *program,
                            struct candidate *candidate) {
    if (!image_find_symbol(image, "Py_GetVersion"))
        return false;
    *candidate = (struct candidate){.runtime = image_find_symbol(image, "_PyRuntime")};
    /* A program that refers to the library's variable holds the live copy of it. */
    uint64_t copy = image_find_symbol(program, "_PyRuntime");
    if (copy && !image_find_symbol(program, "Py_GetVersion"))
        candidate->runtime = copy;
    return candidate->runtime && (read_cookie_version(image->process, candidate) ||
                                  read_exported_version(image, &candidate->version));
}

static bool examine_data(const struct image *image, struct candidate *candidate) {
    *candidate = (struct candidate){.runtime = python_scan_cookie(image)};
    if (candidate->runtime)
        return read_cookie_version(image->process, candidate);
    if (!python_scan_version(image, &candidate->version))
        return false;
    struct python_layout layout;
    if (load_layout(image->process, candidate, &layout))
        candidate->runtime = python_scan_runtime(image, &layout);
    return true;
}

static bool has_interpreter(const struct process *process, const struct candidate *candidate) {
    struct python_layout layout;
    uint64_t first;
    return load_layout(process, candidate, &layout) &&
           process_read(process, candidate->runtime + layout.at.runtime_interpreters, &first, sizeof first) &&
           first;
}

/* An extension module can bring in a second libpython that never starts, so one that runs is preferred. */
static bool search_images(const struct process *process, const struct maps *maps, struct candidate *best) {
    struct image program = {.process = process};
    bool has_program = image_open_program(process, maps, &program);
    bool found = has_program && examine_symbols(&program, &program, best);
    if (found && has_interpreter(process, best))
        return true;
    int images = 0, scans = 0;
    LIST_EACH (mapping, &maps->mappings) {
        struct image image;
        if (!maps_is_image_start(maps, mapping) || ++images > MAX_IMAGES ||
            !image_open(process, mapping->start, &image))
            continue;
        bool may_hide_python =
            image.start == program.start || strncmp(mapping->file_name, "libpython", 9) == 0;
        struct candidate candidate;
        if (!examine_symbols(&image, &program, &candidate) &&
            !(may_hide_python && ++scans <= MAX_SCANNED_IMAGES && examine_data(&image, &candidate)))
            continue;
        bool is_running = has_interpreter(process, &candidate);
        if (is_running || !found)
            *best = candidate;
        if (is_running)
            return true;
        found = true;
    }
    return found;
}

static int adopt(const struct process *process, const struct candidate *candidate,
                 struct python_runtime *runtime, struct error *err) {
    const struct python_version *version = &candidate->version;
    snprintf(runtime->version, sizeof runtime->version, version->patch < 0 ? "%d.%d" : "%d.%d.%d",
             version->major, version->minor, version->patch);
    runtime->address = candidate->runtime;
    if (version->major < 3 || (version->major == 3 && version->minor < PYTHON_OLDEST_MINOR))
        return error_set(err,
                         "cannot sample process %d: it runs Python %s, older than gputap can read; run the "
                         "job with Python 3.%d to 3.%d",
                         process->pid, runtime->version, PYTHON_OLDEST_MINOR, PYTHON_NEWEST_MINOR);
    if (version->major > 3 || version->minor > PYTHON_NEWEST_MINOR)
        return error_set(err,
                         "cannot sample process %d: it runs Python %s, newer than this gputap knows; update "
                         "gputap, or run the job with Python 3.%d to 3.%d",
                         process->pid, runtime->version, PYTHON_OLDEST_MINOR, PYTHON_NEWEST_MINOR);
    if (version->is_unstable)
        return error_set(err,
                         "cannot sample process %d: it runs an alpha or beta of Python %s, whose structures "
                         "may differ from the release's; run the job with a final release",
                         process->pid, runtime->version);
    if (!candidate->runtime)
        return error_set(err,
                         "cannot sample process %d: its Python %s exports no _PyRuntime, and its data shows "
                         "no running interpreter; attach once it has started, or link it with -rdynamic",
                         process->pid, runtime->version);
    if (!load_layout(process, candidate, &runtime->layout))
        return error_set(err,
                         "cannot sample process %d: its Python %s describes its structures with offsets that "
                         "make no sense; run the job with an unmodified CPython",
                         process->pid, runtime->version);
    return 0;
}

enum python_search python_locate(const struct process *process, struct python_runtime *runtime,
                                 struct error *err) {
    AUTO(maps_free) struct maps maps;
    if (maps_read(process, &maps, err) < 0)
        return PYTHON_UNSUPPORTED;
    struct candidate candidate;
    if (!search_images(process, &maps, &candidate))
        return PYTHON_ABSENT;
    return adopt(process, &candidate, runtime, err) < 0 ? PYTHON_UNSUPPORTED : PYTHON_FOUND;
}
