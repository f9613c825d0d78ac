/* Another NVTX tool, as NVTX_INJECTION64_PATH names one. It counts the pushes. */

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

static int pushes;

static int count_push(const char *name) {
    return ++pushes;
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export) {
    const NvtxExportTableCallbacks *callbacks = get_export(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable slots;
    unsigned count;
    callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &slots, &count);
    *slots[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)count_push;
    return 1;
}
