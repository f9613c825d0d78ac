/* A library that uses NVTX, for nvtx_job.py to call. */

#ifdef LEGACY
#include <nvToolsExt.h>
#else
#include <nvtx3/nvToolsExt.h>
#endif

int push(const char *name) {
    return nvtxRangePushA(name);
}

int push_wide(const wchar_t *name) {
    return nvtxRangePushW(name);
}

int pop(void) {
    return nvtxRangePop();
}

void mark(const char *name) {
    nvtxMarkA(name);
}

uint64_t start(const char *name) {
    return nvtxRangeStartA(name);
}

void end(uint64_t id) {
    nvtxRangeEnd(id);
}

void *domain(const char *name) {
    return nvtxDomainCreateA(name);
}

void *string(void *in, const wchar_t *text) {
    return nvtxDomainRegisterStringW(in, text);
}

void name_category(void *in, uint32_t category, const char *name) {
    nvtxDomainNameCategoryA(in, category, name);
}

void name_thread(void) {
    nvtxNameOsThreadA(1, "a call that the probe does not record");
}

static nvtxEventAttributes_t describe(int message_type, const void *message) {
    return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = message_type,
                                   .message.ascii = message};
}

void push_in(void *in, const char *name) {
    nvtxEventAttributes_t event = describe(NVTX_MESSAGE_TYPE_ASCII, name);
    nvtxDomainRangePushEx(in, &event);
}

void pop_in(void *in) {
    nvtxDomainRangePop(in);
}

void mark_in(void *in, const char *name, uint32_t category, int payload_type, uint64_t payload) {
    nvtxEventAttributes_t event = describe(NVTX_MESSAGE_TYPE_ASCII, name);
    event.category = category;
    event.payloadType = payload_type;
    event.payload.ullValue = payload;
    nvtxDomainMarkEx(in, &event);
}

/* As NCCL annotates its functions. */
void all_reduce(void *in, void *name) {
    nvtxEventAttributes_t event = describe(NVTX_MESSAGE_TYPE_REGISTERED, name);
    nvtxDomainRangePushEx(in, &event);
    nvtxDomainRangeEnd(in, nvtxDomainRangeStartEx(in, &event));
    nvtxDomainRangePop(in);
}

void pass_nulls(void) {
    nvtxMarkA(NULL);
    nvtxMarkW(NULL);
    nvtxMarkEx(NULL);
    nvtxDomainDestroy(nvtxDomainCreateA(NULL));
}

void repeat(const char *name, int count) {
    while (count--) {
        nvtxRangePushA(name);
        nvtxRangePop();
    }
}
