/* Lets programs and libraries that were linked against a new glibc load with glibc 2.28.
 * Usage: retarget FILE...
 *
 * Each reference to a later version of a symbol loses its version. The loader then binds it to whatever the
 * host's glibc has of that name, or else to glibc_gaps.c. The symbols' names are printed, to be checked. */

#include "base/cleanup.h"
#include "base/error.h"
#include "base/log.h"

#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define NEWEST_VERSION "GLIBC_2.28"
/* Every library of glibc has this one. */
#define FIRST_VERSION "GLIBC_2.2.5"
#define FIRST_VERSION_HASH 0x09691a75

struct tables {
    const Elf64_Sym *symbols;
    Elf64_Versym *versions;
    char *needs;
    const char *names;
    size_t symbol_count, need_count, names_size;
};

static struct tables find_tables(char *file) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)file;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(file + header->e_shoff);
    struct tables tables = {0};
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        void *content = file + section->sh_offset;
        if (section->sh_type == SHT_DYNSYM) {
            tables.symbols = content;
            tables.symbol_count = section->sh_size / sizeof *tables.symbols;
            tables.names = file + sections[section->sh_link].sh_offset;
            tables.names_size = sections[section->sh_link].sh_size;
        } else if (section->sh_type == SHT_GNU_versym) {
            tables.versions = content;
        } else if (section->sh_type == SHT_GNU_verneed) {
            tables.needs = content;
            tables.need_count = section->sh_info;
        }
    }
    return tables;
}

static void retarget_version(const struct tables *tables, Elf64_Vernaux *version, const char *first) {
    const char *name = tables->names + version->vna_name;
    if (strncmp(name, "GLIBC_", strlen("GLIBC_")) != 0 || strverscmp(name, NEWEST_VERSION) <= 0)
        return;
    /* One like GLIBC_ABI_DT_RELR is a feature of the loader, which nothing can stand in for. */
    if (name[strlen("GLIBC_")] != '2')
        puts(name);
    for (size_t i = 0; i < tables->symbol_count; i++)
        if (tables->versions[i] == version->vna_other) {
            tables->versions[i] = VER_NDX_GLOBAL;
            puts(tables->names + tables->symbols[i].st_name);
        }
    /* The loader asks for a listed version even if no symbol has it. */
    version->vna_name = (Elf64_Word)(first - tables->names);
    version->vna_hash = FIRST_VERSION_HASH;
}

static int retarget(const char *path, struct error *err) {
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    char *file = fd < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (file == MAP_FAILED)
        return error_from_errno(err, "cannot change %s", path);
    struct tables tables = memcmp(file, ELFMAG, SELFMAG) == 0 ? find_tables(file) : (struct tables){0};
    const char *first = tables.names && tables.versions && tables.needs
                            ? memmem(tables.names, tables.names_size, FIRST_VERSION, sizeof FIRST_VERSION)
                            : NULL;
    if (!first)
        return error_set(err, "%s is not linked against glibc", path);
    for (char *entry = tables.needs; tables.need_count--; entry += ((Elf64_Verneed *)entry)->vn_next) {
        const Elf64_Verneed *library = (Elf64_Verneed *)entry;
        char *version = entry + library->vn_aux;
        for (int i = 0; i < library->vn_cnt; i++, version += ((Elf64_Vernaux *)version)->vna_next)
            retarget_version(&tables, (Elf64_Vernaux *)version, first);
    }
    return munmap(file, size);
}

int main(int argc, char **argv) {
    struct error err;
    for (int i = 1; i < argc; i++)
        if (retarget(argv[i], &err) < 0) {
            log_line("%s", err.message);
            return 1;
        }
    return 0;
}
