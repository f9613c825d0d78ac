#include "store/sorter.h"

#include "base/cleanup.h"
#include "store/row_list.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

static_assert(SEGMENT_ROWS % SORTER_BLOCK_ROWS == 0, "a block lies in one file");

struct batch_entry {
    struct sort_key key;
    size_t slot; /* in storage. The entries past batch->count hold the free slots. */
};

static bool key_before(struct sort_key left, struct sort_key right) {
    return left.time_ns < right.time_ns || (left.time_ns == right.time_ns && left.row < right.row);
}

static int compare_blocks(const void *left, const void *right) {
    const struct sorter_block *a = left, *b = right;
    return key_before(b->low, a->low) - key_before(a->low, b->low);
}

void sorter_index_add(struct sorter_index *index, uint64_t first_row, const void *rows, size_t count) {
    const struct table *table = &schema[index->segments.table];
    for (uint64_t row = first_row; row < first_row + count; row++) {
        if (row % SORTER_BLOCK_ROWS == 0)
            *LIST_APPEND(&index->blocks) = (struct sorter_block){{INT64_MAX, row}, {INT64_MIN, row}};
        struct sorter_block *block = &index->blocks.items[index->blocks.count - 1];
        int64_t time_ns = table_row_time_ns(table, (const char *)rows + (row - first_row) * table->row_size);
        block->low.time_ns = MIN(block->low.time_ns, time_ns);
        block->high = (struct sort_key){MAX(block->high.time_ns, time_ns), row};
    }
}

void sorter_index_finish(struct sorter_index *index) {
    rows_sort(index->blocks.items, index->blocks.count, sizeof *index->blocks.items, compare_blocks);
}

int sorter_index_build(struct sorter_index *index, const struct segments *segments, struct error *err) {
    *index = (struct sorter_index){.segments = *segments};
    AUTO_FREE char *rows = must_resize(NULL, SORTER_BLOCK_ROWS, schema[segments->table].row_size);
    for (uint64_t first = segments->first_row; first < segments->end_row; first += SORTER_BLOCK_ROWS) {
        size_t count = MIN(SORTER_BLOCK_ROWS, segments->end_row - first);
        if (segments_read(segments, first, count, rows, err) < 0)
            return -1;
        sorter_index_add(index, first, rows, count);
    }
    sorter_index_finish(index);
    return 0;
}

/* A merge sort that skips what is in order already, as most of a capture is. */
static void sort_entries(struct batch_entry *entries, size_t count, struct batch_entry *scratch) {
    if (count < 2)
        return;
    size_t middle = count / 2;
    sort_entries(entries, middle, scratch);
    sort_entries(entries + middle, count - middle, scratch);
    size_t out = middle;
    while (out > 0 && key_before(entries[middle].key, entries[out - 1].key))
        out--;
    size_t moved = middle - out;
    if (!moved)
        return;
    memcpy(scratch, entries + out, moved * sizeof *entries);
    for (size_t left = 0, right = middle; left < moved; out++)
        entries[out] = right < count && key_before(entries[right].key, scratch[left].key) ? entries[right++]
                                                                                          : scratch[left++];
}

static void batch_reset(struct batch *batch, size_t slots, size_t row_size) {
    if (!batch->entries) {
        batch->entries = must_resize(NULL, batch->capacity, sizeof *batch->entries);
        batch->scratch = must_resize(NULL, batch->capacity / 2, sizeof *batch->scratch);
        batch->rows = must_resize(NULL, batch->capacity, sizeof *batch->rows);
    }
    if (batch->storage_size < slots * row_size) {
        free(batch->storage);
        batch->storage_size = slots * row_size;
        batch->storage = must_resize(NULL, slots, row_size);
    }
    for (size_t i = 0; i < slots; i++)
        batch->entries[i].slot = i;
    batch->count = 0;
}

/* Sorts a full batch and cuts it. Returns the key below which it still takes rows. */
static struct sort_key batch_trim(struct batch *batch, struct sort_key unread) {
    sort_entries(batch->entries, batch->count, batch->scratch);
    size_t half = batch->count / 2, final = batch->count;
    while (final >= half && !key_before(batch->entries[final - 1].key, unread))
        final--;
    batch->count = MAX(final, half);
    return final >= half ? unread : batch->entries[half].key;
}

int sorter_next_batch(const struct sorter_index *index, struct sort_key *position, struct batch *batch,
                      struct error *err) {
    const struct segments *segments = &index->segments;
    const struct table *table = &schema[segments->table];
    batch_reset(batch, MIN(batch->capacity, segments->end_row - segments->first_row), table->row_size);
    AUTO_FREE char *rows = must_resize(NULL, SORTER_BLOCK_ROWS, table->row_size);
    struct sort_key ceiling = {INT64_MAX, UINT64_MAX};
    LIST_EACH (block, &index->blocks) {
        if (key_before(block->high, *position))
            continue;
        size_t count = block->high.row - block->low.row + 1;
        if (key_before(block->low, ceiling) && batch->count + count > batch->capacity)
            ceiling = batch_trim(batch, block->low);
        if (!key_before(block->low, ceiling))
            break;
        if (segments_read(segments, block->low.row, count, rows, err) < 0)
            return -1;
        for (size_t i = 0; i < count; i++) {
            const char *row = rows + i * table->row_size;
            struct sort_key key = {table_row_time_ns(table, row), block->low.row + i};
            if (key_before(key, *position) || !key_before(key, ceiling))
                continue;
            struct batch_entry *entry = &batch->entries[batch->count++];
            entry->key = key;
            memcpy(batch->storage + entry->slot * table->row_size, row, table->row_size);
        }
    }
    sort_entries(batch->entries, batch->count, batch->scratch);
    for (size_t i = 0; i < batch->count; i++)
        batch->rows[i] = batch->storage + batch->entries[i].slot * table->row_size;
    *position = ceiling;
    return 0;
}

uint64_t sorter_rows_done(const struct sorter_index *index, struct sort_key position) {
    uint64_t done = index->segments.end_row;
    LIST_EACH (block, &index->blocks)
        if (!key_before(block->high, position))
            done = MIN(done, block->low.row);
    return done;
}

void batch_free(struct batch *batch) {
    free(batch->rows);
    free(batch->storage);
    free(batch->entries);
    free(batch->scratch);
    *batch = (struct batch){.capacity = batch->capacity};
}
