#include "attach/embedded.h"

#include "embedded_paths.h"

#define EMBED(name, path)                                                                               \
    __asm__(".pushsection .rodata\n" #name "_start: .incbin \"" path "\"\n" #name "_end: .popsection"); \
    extern const unsigned char name##_start[], name##_end[]

EMBED(boot_code, BOOT_CODE_PATH);
EMBED(probe, PROBE_PATH);

struct embedded_file embedded_boot_code(void) {
    return (struct embedded_file){boot_code_start, boot_code_end - boot_code_start};
}

struct embedded_file embedded_probe(void) {
    return (struct embedded_file){probe_start, probe_end - probe_start};
}
