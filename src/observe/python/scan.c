#include "observe/python/scan.h"

#include "base/cleanup.h"

#include <ctype.h>

#define MAX_SCAN_SIZE (64 << 20) /* reading a page that the job never touched costs it memory */
#define BLOCK_SIZE (64 << 10)
#define LOOKAHEAD 256 /* a matcher may look this far; it is the size of Python's version text */
#define RELEASE_CANDIDATE 0xc

struct search {
    const struct process *process;
    bool (*matches)(struct search *search, const uint8_t *bytes, uint64_t address);
    size_t alignment;
    const struct python_layout *layout;
    struct python_version version;
};

static uint64_t scan_range(struct search *search, uint64_t start, uint64_t size) {
    AUTO_FREE uint8_t *block = must_calloc(BLOCK_SIZE + LOOKAHEAD, 1);
    for (uint64_t done = 0; done < size; done += BLOCK_SIZE) {
        size_t length = size - done < BLOCK_SIZE + LOOKAHEAD ? size - done : BLOCK_SIZE + LOOKAHEAD;
        if (!process_read(search->process, start + done, block, length))
            continue;
        memset(block + length, 0, BLOCK_SIZE + LOOKAHEAD - length);
        for (size_t at = 0; at < length && at < BLOCK_SIZE; at += search->alignment)
            if (search->matches(search, block + at, start + done + at))
                return start + done + at;
    }
    return 0;
}

static uint64_t scan_image(const struct image *image, struct search *search) {
    search->process = image->process;
    uint64_t left = MAX_SCAN_SIZE, found = 0;
    for (int i = 0; !found && i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        uint64_t start = image->bias + segment->p_vaddr, padding = start % sizeof(uint64_t);
        uint64_t size = segment->p_memsz < left ? segment->p_memsz : left;
        left -= size;
        found = scan_range(search, start - padding, size + padding);
    }
    return found;
}

struct python_version python_version_unpack(uint64_t packed) {
    return (struct python_version){(int)(packed >> 24 & 0xff), (int)(packed >> 16 & 0xff),
                                   (int)(packed >> 8 & 0xff), (packed >> 4 & 0xf) < RELEASE_CANDIDATE};
}

static bool take_number(const char **text, int *number) {
    const char *start = *text;
    for (*number = 0; isdigit((unsigned char)**text) && *text < start + 2; ++*text)
        *number = *number * 10 + **text - '0';
    return *text > start;
}

/* As in "3.9.18 (main, Jan  1 2024, 10:00:00) \n[GCC 12.2.0]". Distributors add words before the bracket. */
static bool is_version_text(struct search *search, const uint8_t *bytes, uint64_t address) {
    (void)address;
    if ((bytes[0] != '2' && bytes[0] != '3') || bytes[1] != '.' || !memchr(bytes, '\0', LOOKAHEAD))
        return false;
    const char *text = (const char *)bytes + 2;
    struct python_version version = {.major = bytes[0] - '0'};
    if (!take_number(&text, &version.minor) || *text++ != '.' || !take_number(&text, &version.patch) ||
        !strstr(text, " (") || !(strstr(text, "[GCC ") || strstr(text, "[Clang ")))
        return false;
    version.is_unstable = *text == 'a' || *text == 'b';
    search->version = version;
    return true;
}

bool python_scan_version(const struct image *image, struct python_version *version) {
    struct search search = {.matches = is_version_text, .alignment = 1};
    if (!scan_image(image, &search))
        return false;
    *version = search.version;
    return true;
}

static bool is_cookie(struct search *search, const uint8_t *bytes, uint64_t address) {
    (void)search;
    (void)address;
    return memcmp(bytes, PYTHON_DEBUG_COOKIE, sizeof(uint64_t)) == 0 && word_at(bytes, 8) >> 24 == 3;
}

uint64_t python_scan_cookie(const struct image *image) {
    return scan_image(image, &(struct search){.matches = is_cookie, .alignment = sizeof(uint64_t)});
}

/* Start-up's flags are set, and the main interpreter, which follows the list's head, has a thread that points
 * back to it. */
static bool is_runtime(struct search *search, const uint8_t *bytes, uint64_t address) {
    (void)address;
    const struct python_layout *layout = search->layout;
    for (size_t flag = 0; flag < 3; flag++)
        if (int_at(bytes, layout->runtime_initialized - flag * sizeof(int32_t)) != 1)
            return false;
    uint64_t interpreter = word_at(bytes, layout->at.runtime_interpreters + sizeof(uint64_t)), thread, owner;
    return word_at(bytes, layout->at.runtime_interpreters) && interpreter &&
           process_read(search->process, interpreter + layout->at.interpreter_threads, &thread,
                        sizeof thread) &&
           process_read(search->process, thread + layout->at.thread_interpreter, &owner, sizeof owner) &&
           owner == interpreter;
}

uint64_t python_scan_runtime(const struct image *image, const struct python_layout *layout) {
    return scan_image(
        image, &(struct search){.matches = is_runtime, .alignment = sizeof(uint64_t), .layout = layout});
}
