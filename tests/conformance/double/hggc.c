/* The double of T-Head's libhggc.so, as far as the self-test uses it. It adds its pid to the file
 * DOUBLE_PPU_USERS, where the double of HGML finds it. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int hgInit(void) {
    FILE *users = fopen(getenv("DOUBLE_PPU_USERS"), "a");
    fprintf(users, "%d\n", getpid());
    return fclose(users) || mmap(NULL, 1, PROT_NONE, MAP_SHARED,
                                 memfd_create("/dev/alixpu_ppu0", MFD_CLOEXEC), 0) == MAP_FAILED;
}

int hgDevicePrimaryCtxRetain(void) {
    return 0;
}

int hgCtxSetCurrent(void) {
    return 0;
}

int hgMemAlloc_v2(void **address_ret, size_t bytes) {
    *address_ret = malloc(bytes);
    return 0;
}

int hgMemFree_v2(void *address) {
    free(address);
    return 0;
}

int hgMemcpyHtoD_v2(void *to, const void *from, size_t bytes) {
    memcpy(to, from, bytes);
    return 0;
}

int hgMemcpyDtoH_v2(void *to, const void *from, size_t bytes) {
    return hgMemcpyHtoD_v2(to, from, bytes);
}
