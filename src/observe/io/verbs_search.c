#include "observe/io/verbs_search.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "observe/io/bpf/records.h"
#include "proc/image.h"

#include <string.h>
#include <sys/param.h>

#define CHUNK_BYTES (256 << 10)
#define MAX_SEARCHED_BYTES (INT64_C(4) << 30)
/* glibc's limit for the heap of a thread. Larger anonymous mappings hold the job's data. */
#define MAX_ARENA_BYTES (64 << 20)

/* ibv_poll_cq is left out: a job spins on it, and a probe would slow each turn many times over. */
const struct verb verbs[VERB_COUNT] = {
    /* clang-format off */
    [POST_SEND] = {"ibv_post_send", VERB_POSTS}, [POST_RECV] = {"ibv_post_recv", VERB_POSTS},
    [POST_SRQ_RECV] = {"ibv_post_srq_recv", VERB_POSTS},
    {"ibv_reg_mr", VERB_REGISTERS}, {"ibv_reg_mr_iova", VERB_REGISTERS}, {"ibv_reg_mr_iova2", VERB_REGISTERS},
    {"ibv_reg_dmabuf_mr", VERB_REGISTERS},
    {"ibv_get_cq_event", VERB_WAITS}, {"ibv_get_async_event", VERB_WAITS},
#define PLAIN(a, b) {"ibv_" #a, VERB_PLAIN}, {"ibv_" #b, VERB_PLAIN}
    PLAIN(rereg_mr, dereg_mr), PLAIN(get_device_list, fork_init), PLAIN(open_device, close_device),
    PLAIN(query_device, query_port), PLAIN(query_gid, query_pkey), PLAIN(alloc_pd, dealloc_pd),
    PLAIN(create_comp_channel, destroy_comp_channel), PLAIN(create_cq, destroy_cq), PLAIN(create_qp, destroy_qp),
    PLAIN(modify_qp, query_qp), PLAIN(create_srq, destroy_srq), PLAIN(create_ah, destroy_ah),
    PLAIN(resize_cq, modify_srq),
    /* clang-format on */
};

/* struct ibv_context of <infiniband/verbs.h>, in words. Programs inline these places, so they cannot move. */
enum context_word {
    CONTEXT_POLL_CQ = 12,
    CONTEXT_POST_SRQ_RECV = 21,
    CONTEXT_POST_SEND = 26,
    CONTEXT_POST_RECV = 27,
    CONTEXT_ABI_COMPAT = 40, /* all ones */
    CONTEXT_WORDS,
};

bool verbs_find_exported(const struct process *process, const struct maps *maps,
                         uint64_t addresses[VERB_COUNT]) {
    struct image image;
    bool found = false;
    if (!image_open_file(process, maps, "libibverbs*.so*", &image))
        return false;
    for (size_t i = 0; i < VERB_COUNT; i++)
        if (verbs[i].kind != VERB_POSTS && (addresses[i] = image_find_symbol(&image, verbs[i].name)))
            found = true;
    return found;
}

bool verbs_device_is_open(const struct maps *maps) {
    LIST_EACH (mapping, &maps->mappings)
        if (text_starts_with(mapping->file_name, "uverbs"))
            return true;
    return false;
}

/* A probe in the middle of an instruction would corrupt it, so chance must not pass for a context. */
static bool is_context(const struct maps *maps, const uint64_t *words) {
    if (words[CONTEXT_ABI_COMPAT] != UINT64_MAX || !words[CONTEXT_POST_SEND] ||
        words[CONTEXT_POST_SEND] == UINT64_MAX || words[CONTEXT_POST_SEND] == words[CONTEXT_POST_RECV])
        return false;
    const struct mapping *code = maps_find_address(maps, words[CONTEXT_POST_SEND]);
    return code && code->executable && code->inode &&
           maps_find_address(maps, words[CONTEXT_POST_RECV]) == code &&
           maps_find_address(maps, words[CONTEXT_POLL_CQ]) == code;
}

/* Its first word leads to a struct ibv_device, whose dev_name is that of the open device file. */
static bool names_a_device(const struct process *process, const uint64_t *words) {
    enum { DEV_NAME_OFFSET = 88 };
    char name[sizeof "uverbs" - 1];
    return process_read(process, words[0] + DEV_NAME_OFFSET, name, sizeof name) &&
           memcmp(name, "uverbs", sizeof name) == 0;
}

static bool search_chunk(const struct process *process, const struct maps *maps, const uint64_t *words,
                         size_t count, uint64_t addresses[VERB_COUNT]) {
    for (const uint64_t *at = words; at + CONTEXT_WORDS <= words + count; at++) {
        if (!is_context(maps, at) || !names_a_device(process, at))
            continue;
        addresses[POST_SEND] = at[CONTEXT_POST_SEND];
        addresses[POST_RECV] = at[CONTEXT_POST_RECV];
        addresses[POST_SRQ_RECV] = at[CONTEXT_POST_SRQ_RECV];
        return true;
    }
    return false;
}

static bool is_heap(const struct mapping *mapping) {
    return mapping->writable && !mapping->inode &&
           (strcmp(mapping->path, "[heap]") == 0 ||
            (!*mapping->path && mapping->end - mapping->start <= MAX_ARENA_BYTES));
}

bool verbs_find_posting(const struct process *process, const struct maps *maps, const atomic_bool *stop,
                        uint64_t addresses[VERB_COUNT]) {
    const size_t overlap = CONTEXT_WORDS * sizeof(uint64_t);
    AUTO_FREE uint64_t *words = must_calloc(1, CHUNK_BYTES + overlap);
    int64_t searched = 0;
    LIST_EACH (mapping, &maps->mappings)
        for (uint64_t at = mapping->start; is_heap(mapping) && at < mapping->end; at += CHUNK_BYTES) {
            size_t size = MIN(mapping->end - at, CHUNK_BYTES + overlap);
            if (*stop || (searched += CHUNK_BYTES) > MAX_SEARCHED_BYTES)
                return false;
            if (process_read(process, at, words, size) &&
                search_chunk(process, maps, words, size / sizeof *words, addresses))
                return true;
        }
    return false;
}
