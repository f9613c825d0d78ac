#pragma once

/* Included ahead of every file of the probe. These functions moved into libc, under a new version, in glibc
 * 2.32 to 2.34; asking for the first version keeps the probe loadable back to 2.17. */

#ifndef __ASSEMBLER__
__asm__(".symver dlopen, dlopen@GLIBC_2.2.5\n"
        ".symver dlsym, dlsym@GLIBC_2.2.5\n"
        ".symver dlerror, dlerror@GLIBC_2.2.5\n"
        ".symver dladdr1, dladdr1@GLIBC_2.3.3\n"
        ".symver dlinfo, dlinfo@GLIBC_2.3.3\n"
        ".symver pthread_create, pthread_create@GLIBC_2.2.5\n"
        ".symver pthread_detach, pthread_detach@GLIBC_2.2.5\n"
        ".symver pthread_attr_getstack, pthread_attr_getstack@GLIBC_2.2.5\n"
        ".symver pthread_getattr_np, pthread_getattr_np@GLIBC_2.2.5\n"
        ".symver pthread_getcpuclockid, pthread_getcpuclockid@GLIBC_2.2.5\n"
        ".symver pthread_sigmask, pthread_sigmask@GLIBC_2.2.5\n"
        ".symver pthread_mutex_timedlock, pthread_mutex_timedlock@GLIBC_2.2.5\n");
/* From 2.38 the headers give these other names. The old ones differ only in not reading "0b" as binary. */
__asm__(".symver __isoc23_strtol, strtol@GLIBC_2.2.5\n"
        ".symver __isoc23_strtoul, strtoul@GLIBC_2.2.5\n"
        ".symver __isoc23_strtoull, strtoull@GLIBC_2.2.5\n");
#endif
