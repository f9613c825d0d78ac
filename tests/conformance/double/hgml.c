/* What the double of T-Head's libhgml.so does not take from that of NVML. */

#include "observe/nvml_abi.h"

#include <stdio.h>
#include <stdlib.h>

#define USER_BYTES (UINT64_C(3) << 30)

int hgmlDeviceGetComputeRunningProcesses_v3(uintptr_t card, unsigned *count,
                                            struct nv_ml_process *users_ret) {
    FILE *users = card == 0 ? fopen(getenv("DOUBLE_PPU_USERS"), "r") : NULL;
    char line[32];
    for (*count = 0; users && fgets(line, sizeof line, users);)
        users_ret[(*count)++] =
            (struct nv_ml_process){.pid = strtoul(line, NULL, 10), .used_bytes = USER_BYTES};
    return users ? fclose(users) : NV_ML_SUCCESS;
}
