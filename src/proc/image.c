#include "proc/image.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <string.h>

#define MAX_DYNAMIC_ENTRIES 512
#define MAX_CHAIN_LENGTH 4096
#define MAX_NAME_SIZE 256
#define VERSION_HIDDEN 0x8000

/* glibc adds the bias to these entries in place; musl and the vDSO leave them as in the file. */
static uint64_t loaded_address(const struct image *image, uint64_t address) {
    return image_contains(image, address) ? address : address + image->bias;
}

static void read_dynamic(struct image *image, uint64_t address) {
    Elf64_Dyn entry;
    for (int i = 0; i < MAX_DYNAMIC_ENTRIES; i++, address += sizeof entry) {
        if (!process_read(image->process, address, &entry, sizeof entry) || entry.d_tag == DT_NULL)
            return;
        uint64_t table = loaded_address(image, entry.d_un.d_ptr);
        if (entry.d_tag == DT_SYMTAB)
            image->symbols = table;
        else if (entry.d_tag == DT_STRTAB)
            image->strings = table;
        else if (entry.d_tag == DT_VERSYM)
            image->versions = table;
        else if (entry.d_tag == DT_GNU_HASH)
            image->gnu_hash = table;
        else if (entry.d_tag == DT_HASH)
            image->sysv_hash = table;
    }
}

bool image_open(const struct process *process, uint64_t start, struct image *image) {
    *image = (struct image){.process = process};
    Elf64_Ehdr header;
    if (!process_read(process, start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_machine != EM_X86_64 || header.e_phnum > IMAGE_MAX_SEGMENTS ||
        !process_read(process, start + header.e_phoff, image->segments, header.e_phnum * sizeof(Elf64_Phdr)))
        return false;
    image->segment_count = header.e_phnum;
    const Elf64_Phdr *dynamic = NULL;
    for (int i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type == PT_DYNAMIC)
            dynamic = segment;
        if (segment->p_type != PT_LOAD)
            continue;
        if (!image->start) {
            image->start = start;
            image->bias = start - (segment->p_vaddr - segment->p_offset);
        }
        uint64_t end = image->bias + segment->p_vaddr + segment->p_memsz;
        if (end > image->end)
            image->end = end;
    }
    if (dynamic)
        read_dynamic(image, image->bias + dynamic->p_vaddr);
    return image->start != 0;
}

bool image_open_file(const struct process *process, const struct maps *maps, const char *pattern,
                     struct image *image) {
    const struct mapping *mapping = maps_find_file(maps, pattern);
    *image = (struct image){.process = process};
    return mapping && image_open(process, mapping->start, image);
}

bool image_open_program(const struct process *process, const struct maps *maps, struct image *image) {
    *image = (struct image){.process = process};
    size_t size;
    AUTO_FREE char *vector = file_read(process->dir_fd, "auxv", 4096, &size);
    const struct mapping *part = NULL;
    for (size_t at = 0; vector && at + sizeof(Elf64_auxv_t) <= size; at += sizeof(Elf64_auxv_t)) {
        Elf64_auxv_t entry;
        memcpy(&entry, vector + at, sizeof entry);
        if (entry.a_type == AT_ENTRY)
            part = maps_find_address(maps, entry.a_un.a_val);
    }
    while (part && part > maps->mappings.items && part->offset != 0)
        part--;
    return part && image_open(process, part->start, image);
}

static uint32_t read_word(const struct image *image, uint64_t table, uint64_t index) {
    uint32_t word;
    return process_read(image->process, table + index * sizeof word, &word, sizeof word) ? word : 0;
}

static uint64_t address_if_named(const struct image *image, uint64_t index, const char *name) {
    Elf64_Sym symbol;
    char found[MAX_NAME_SIZE];
    size_t size = strlen(name) + 1;
    if (size > sizeof found ||
        !process_read(image->process, image->symbols + index * sizeof symbol, &symbol, sizeof symbol) ||
        symbol.st_shndx == SHN_UNDEF ||
        !process_read(image->process, image->strings + symbol.st_name, found, size) ||
        memcmp(found, name, size) != 0)
        return 0;
    Elf64_Half version = 0;
    if (image->versions)
        process_read(image->process, image->versions + index * sizeof version, &version, sizeof version);
    return version & VERSION_HIDDEN ? 0 : image->bias + symbol.st_value;
}

static uint64_t find_by_gnu_hash(const struct image *image, const char *name) {
    struct {
        uint32_t bucket_count, first_symbol, bloom_words, bloom_shift;
    } header;
    if (!process_read(image->process, image->gnu_hash, &header, sizeof header) || !header.bucket_count)
        return 0;
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    uint64_t buckets = image->gnu_hash + sizeof header + header.bloom_words * sizeof(uint64_t);
    uint64_t chains = buckets + header.bucket_count * sizeof(uint32_t);
    uint64_t index = read_word(image, buckets, hash % header.bucket_count);
    for (int i = 0; index && index >= header.first_symbol && i < MAX_CHAIN_LENGTH; i++, index++) {
        uint32_t link = read_word(image, chains, index - header.first_symbol);
        uint64_t address = (link | 1) == (hash | 1) ? address_if_named(image, index, name) : 0;
        if (address || (link & 1))
            return address;
    }
    return 0;
}

static uint64_t find_by_sysv_hash(const struct image *image, const char *name) {
    uint32_t hash = 0;
    for (const char *at = name; *at; at++) {
        hash = (hash << 4) + (unsigned char)*at;
        hash = (hash ^ ((hash & 0xf0000000) >> 24)) & 0x0fffffff;
    }
    /* The table's words: bucket count, chain count, the buckets, the chains. */
    uint64_t bucket_count = read_word(image, image->sysv_hash, 0);
    uint64_t index = bucket_count ? read_word(image, image->sysv_hash, 2 + hash % bucket_count) : 0;
    for (int i = 0; index && i < MAX_CHAIN_LENGTH; i++) {
        uint64_t address = address_if_named(image, index, name);
        if (address)
            return address;
        index = read_word(image, image->sysv_hash, 2 + bucket_count + index);
    }
    return 0;
}

uint64_t image_find_symbol(const struct image *image, const char *name) {
    if (image->gnu_hash)
        return find_by_gnu_hash(image, name);
    return image->sysv_hash ? find_by_sysv_hash(image, name) : 0;
}
