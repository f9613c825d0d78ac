#include "probe/nvtx/calls.h"

#include "base/clock.h"
#include "probe/channel.h"
#include "probe/nvtx/abi.h"
#include "probe/nvtx/handles.h"
#include "probe/nvtx/sites.h"
#include "probe/thread.h"

#include <assert.h>
#include <wchar.h>

#define MAX_TEXT_BYTES 1024
/* XLA takes a handle for this domain as proof of a profiler. For the rest of its life it would then build a
 * name for each operation, and keep those from its own profiler. */
#define XLA_DOMAIN "TSL"

static_assert(NVTX_THUNK_TABLES == NVTX_MAX_TABLES, "each table has its thunks");

enum { CREATE_DOMAIN = NVTX_RECORDED_ACTIONS, REGISTER_STRING, IGNORE };
enum form { NO_TEXT = 0, ASCII = NV_TX_MESSAGE_ASCII, WIDE = NV_TX_MESSAGE_WIDE, ATTRIBUTES = 4 };

/* The name is for the test that checks the id. */
#define CORE(id, action, form, name) \
    { NV_TX_MODULE_CORE, id, action, form, false }
#define CORE2(id, action, form, name) \
    { NV_TX_MODULE_CORE2, id, action, form, (int)(action) != CREATE_DOMAIN }

static const struct function {
    uint8_t module, id, action, form;
    bool takes_domain;
} functions[NVTX_FUNCTION_COUNT] = {
    CORE(1, NVTX_MARK, ATTRIBUTES, MarkEx),
    CORE(2, NVTX_MARK, ASCII, MarkA),
    CORE(3, NVTX_MARK, WIDE, MarkW),
    CORE(4, NVTX_START, ATTRIBUTES, RangeStartEx),
    CORE(5, NVTX_START, ASCII, RangeStartA),
    CORE(6, NVTX_START, WIDE, RangeStartW),
    CORE(7, NVTX_END, NO_TEXT, RangeEnd),
    CORE(8, NVTX_PUSH, ATTRIBUTES, RangePushEx),
    CORE(9, NVTX_PUSH, ASCII, RangePushA),
    CORE(10, NVTX_PUSH, WIDE, RangePushW),
    CORE(11, NVTX_POP, NO_TEXT, RangePop),
    CORE(12, NVTX_NAME_CATEGORY, ASCII, NameCategoryA),
    CORE(13, NVTX_NAME_CATEGORY, WIDE, NameCategoryW),
    CORE2(1, NVTX_MARK, ATTRIBUTES, DomainMarkEx),
    CORE2(2, NVTX_START, ATTRIBUTES, DomainRangeStartEx),
    CORE2(3, NVTX_END, NO_TEXT, DomainRangeEnd),
    CORE2(4, NVTX_PUSH, ATTRIBUTES, DomainRangePushEx),
    CORE2(5, NVTX_POP, NO_TEXT, DomainRangePop),
    CORE2(8, NVTX_NAME_CATEGORY, ASCII, DomainNameCategoryA),
    CORE2(9, NVTX_NAME_CATEGORY, WIDE, DomainNameCategoryW),
    CORE2(10, REGISTER_STRING, ASCII, DomainRegisterStringA),
    CORE2(11, REGISTER_STRING, WIDE, DomainRegisterStringW),
    CORE2(12, CREATE_DOMAIN, ASCII, DomainCreateA),
    CORE2(13, CREATE_DOMAIN, WIDE, DomainCreateW),
    {.action = IGNORE},
};

static _Atomic bool is_on, gave_handle[NVTX_MAX_TABLES];
/* It never starts over, so an id from an earlier capture ends nothing in a later one. */
static _Atomic uint64_t last_range_id;
static _Thread_local uint64_t stack_calls;

extern char nvtx_thunks[] __attribute__((visibility("hidden")));

struct text {
    const char *bytes; /* NULL if it is not known */
    size_t size;
    char buffer[MAX_TEXT_BYTES];
};

static void encode_wide(const wchar_t *wide, struct text *text) {
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    for (text->bytes = text->buffer; *wide && text->size + 4 <= MAX_TEXT_BYTES; wide++) {
        uint32_t code = (uint32_t)*wide <= 0x10ffff ? (uint32_t)*wide : 0xfffd;
        int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        text->buffer[text->size++] = (char)(leads[more] | code >> 6 * more);
        while (more--)
            text->buffer[text->size++] = (char)(0x80 | (code >> 6 * more & 0x3f));
    }
}

static void read_text(int type, const void *message, struct text *text) {
    text->size = 0;
    text->bytes = type == NV_TX_MESSAGE_ASCII        ? message
                  : type == NV_TX_MESSAGE_REGISTERED ? handles_text(message)
                                                     : NULL;
    if (text->bytes)
        text->size = strnlen(text->bytes, MAX_TEXT_BYTES);
    else if (type == NV_TX_MESSAGE_WIDE && message)
        encode_wide(message, text);
}

static uint32_t intern_text(int type, const void *message) {
    struct text text;
    read_text(type, message, &text);
    return text.size ? channel_intern_bytes(text.bytes, text.size) : 0;
}

static void describe(enum form form, const void *argument, struct nvtx_record *record) {
    const struct nv_tx_attributes *attributes = argument;
    if (form != ATTRIBUTES) {
        record->name = intern_text(form, argument);
    } else if (attributes && attributes->size >= sizeof *attributes) {
        record->name = intern_text(attributes->message_type, attributes->message);
        record->category = attributes->category;
        record->payload = attributes->payload;
        record->payload_type =
            (uint32_t)attributes->payload_type <= NV_TX_PAYLOAD_FLOAT ? attributes->payload_type : 0;
    }
}

static uint64_t make_handle(const struct function *function, const void *message) {
    struct text text;
    read_text(function->form, message, &text);
    bool is_xla = function->action == CREATE_DOMAIN && text.size == strlen(XLA_DOMAIN) &&
                  memcmp(text.bytes, XLA_DOMAIN, text.size) == 0;
    return text.bytes && !is_xla ? (uintptr_t)handles_make(text.bytes, text.size) : 0;
}

static void write_record(struct nvtx_record *record) {
    record->time_ns = clock_now_ns();
    if (!ring_write(RING_OF(session->nvtx), record))
        session->dropped[PROBE_SOURCE_NVTX]++;
}

/* Returns the record's number. */
static uint64_t send(const struct function *function, unsigned table, const void *const *arguments,
                     const void *caller) {
    enum nvtx_action action = function->action;
    struct nvtx_record record = {
        .inner_tid = thread_id(), .table = table, .action = action, .takes_domain = function->takes_domain};
    if (function->takes_domain)
        record.domain = intern_text(NV_TX_MESSAGE_REGISTERED, *arguments++);
    if (action == NVTX_NAME_CATEGORY)
        record.category = (uintptr_t)*arguments++;
    if (action == NVTX_PUSH || action == NVTX_POP)
        record.number = ++stack_calls;
    else if (action == NVTX_START || action == NVTX_END)
        record.number = action == NVTX_START ? ++last_range_id : (uintptr_t)*arguments;
    if (function->form != NO_TEXT) {
        describe(function->form, *arguments, &record);
        if (!record.name || (function->takes_domain && !record.domain))
            record.site = sites_add(caller);
    }
    write_record(&record);
    return record.number;
}

void calls_send_roctx(enum nvtx_action action, const char *message, uint64_t range_id) {
    if (!is_on || this_thread.does_probes_work)
        return;
    bool ends = action == NVTX_POP || action == NVTX_END;
    write_record(&(struct nvtx_record){
        .number = action == NVTX_PUSH || action == NVTX_POP ? ++stack_calls : range_id,
        .name = ends ? 0 : intern_text(ASCII, message),
        .inner_tid = thread_id(),
        .table = ROCTX_TABLE,
        .action = action,
    });
}

uint64_t nvtx_dispatch(const void *first, const void *second, const void *third, unsigned number);

uint64_t nvtx_dispatch(const void *first, const void *second, const void *third, unsigned number) {
    const struct function *function = &functions[number % NVTX_FUNCTION_COUNT];
    unsigned table = number / NVTX_FUNCTION_COUNT, action = function->action;
    /* The depth is not known, since ranges were pushed before the attach. The job sees no change. */
    uint64_t untracked = action == NVTX_PUSH || action == NVTX_POP ? (uint64_t)NV_TX_NO_TRACKING : 0;
    bool makes_handle = action == CREATE_DOMAIN || action == REGISTER_STRING;
    /* Before the look at `is_on`, so that whoever switches off and then asks learns of this call. */
    if ((makes_handle || action == NVTX_START) && !gave_handle[table])
        gave_handle[table] = true;
    if (!is_on || action == IGNORE || this_thread.does_probes_work)
        return untracked;
    if (makes_handle)
        return make_handle(function, function->takes_domain ? second : first);
    uint64_t id = send(function, table, (const void *[]){first, second, third}, __builtin_return_address(0));
    return action == NVTX_START ? id : untracked;
}

void calls_switch(bool on) {
    is_on = on;
}

void *calls_entry(unsigned table, int module, unsigned id) {
    size_t i = 0;
    while (functions[i].action != IGNORE && (functions[i].module != module || functions[i].id != id))
        i++;
    return nvtx_thunks + ((size_t)table * NVTX_FUNCTION_COUNT + i) * NVTX_THUNK_SIZE;
}

bool calls_take_gave_handle(unsigned table) {
    return atomic_exchange(&gave_handle[table], false);
}
