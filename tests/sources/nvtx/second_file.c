/* A second file that includes the header, of whose table the linker leaves a dead copy. */

#ifndef LEGACY
#include <nvtx3/nvToolsExt.h>
#endif

/* Like the GPU code that lies in the data of CUDA's libraries. */
char ballast[1 << 20] = {1};
