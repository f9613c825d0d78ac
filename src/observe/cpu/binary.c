#include "observe/cpu/binary.h"

#include "base/cleanup.h"
#include "proc/descriptors.h"

#include <fcntl.h>
#include <sys/stat.h>

#define MAX_SECTIONS 4096

/* The job chooses what lies at a path, and opening a device or a pipe has effects: look first. An inode of 0
 * is not compared. */
static int open_regular(const struct process *process, const char *path, uint64_t inode) {
    AUTO_CLOSE int handle = openat(process->dir_fd, path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) < 0 || !S_ISREG(status.st_mode) ||
        (inode && status.st_ino != inode))
        return -1;
    AUTO_FREE char *again = must_format("/proc/self/fd/%d", handle);
    return descriptor_keep(open(again, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

/* Only a privileged user may follow map_files, which also leads to a file that was deleted. */
static int open_file(const struct binary *binary, const struct process *process) {
    AUTO_FREE char *mapped =
        must_format("map_files/%jx-%jx", (uintmax_t)binary->code_start, (uintmax_t)binary->code_end);
    AUTO_FREE char *rooted = must_format("root%s", binary->path);
    int fd = open_regular(process, mapped, 0);
    if (fd < 0)
        fd = open_regular(process, rooted, binary->inode);
    return fd < 0 ? open_regular(process, "exe", binary->inode) : fd;
}

static bool read_file(const struct binary *binary, uint64_t offset, void *buffer, size_t size) {
    return pread(binary->fd, buffer, size, (off_t)offset) == (ssize_t)size;
}

bool binary_read(const struct binary *binary, uint64_t address, void *buffer, size_t size) {
    const struct image *image = &binary->image;
    for (const Elf64_Phdr *part = image->segments; part < image->segments + image->segment_count; part++) {
        uint64_t offset = address - part->p_vaddr;
        if (part->p_type == PT_LOAD && offset < part->p_filesz && size <= part->p_filesz - offset)
            return binary->fd >= 0 ? read_file(binary, part->p_offset + offset, buffer, size)
                                   : process_read(image->process, image->bias + address, buffer, size);
    }
    return false;
}

static bool read_for_frames(const void *binary, uint64_t address, void *buffer, size_t size) {
    return binary_read(binary, address, buffer, size);
}

static bool is_eh_frame(const struct binary *binary, const Elf64_Shdr *section, const Elf64_Shdr *names) {
    char name[sizeof ".eh_frame"];
    return read_file(binary, names->sh_offset + section->sh_name, name, sizeof name) &&
           memcmp(name, ".eh_frame", sizeof name) == 0;
}

void binary_read_sections(struct binary *binary) {
    Elf64_Ehdr header;
    if (!read_file(binary, 0, &header, sizeof header) || header.e_shnum > MAX_SECTIONS ||
        header.e_shstrndx >= header.e_shnum)
        return;
    AUTO_FREE Elf64_Shdr *sections = must_calloc(header.e_shnum, sizeof *sections);
    if (!read_file(binary, header.e_shoff, sections, header.e_shnum * sizeof *sections))
        return;
    for (const Elf64_Shdr *section = sections; section < sections + header.e_shnum; section++) {
        if ((section->sh_type == SHT_SYMTAB || (section->sh_type == SHT_DYNSYM && !binary->symbols.count)) &&
            section->sh_link < header.e_shnum)
            binary->symbols = (struct symbol_table){section->sh_offset, section->sh_size / sizeof(Elf64_Sym),
                                                    sections[section->sh_link].sh_offset};
        if (!binary->frames.header && is_eh_frame(binary, section, &sections[header.e_shstrndx])) {
            binary->frames.section = section->sh_addr;
            binary->frames.section_size = section->sh_size;
        }
    }
}

/* Memory has no section headers, but every linker puts one of the other tables right behind the symbols. */
static struct symbol_table find_exported_symbols(const struct image *image) {
    const uint64_t others[] = {image->strings, image->versions, image->gnu_hash, image->sysv_hash};
    uint64_t end = 0;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (image->symbols && others[i] > image->symbols && (!end || others[i] < end))
            end = others[i];
    return (struct symbol_table){image->symbols, end ? (end - image->symbols) / sizeof(Elf64_Sym) : 0,
                                 image->strings};
}

void binary_open(struct binary *binary, const struct process *process) {
    binary->is_open = true;
    binary->frames = (struct eh_frame){.read = read_for_frames, .context = binary};
    struct image *image = &binary->image;
    if (!image_open(process, binary->start, image)) {
        *image = (struct image){.process = process, .bias = binary->start};
        return;
    }
    for (int i = 0; i < image->segment_count; i++)
        if (image->segments[i].p_type == PT_GNU_EH_FRAME)
            binary->frames.header = image->segments[i].p_vaddr;
    if (binary->inode)
        binary->fd = open_file(binary, process);
    if (binary->fd >= 0)
        binary_read_sections(binary);
    else
        binary->symbols = find_exported_symbols(image);
}

void binary_free(struct binary *binary) {
    cleanup_close(&binary->fd);
    eh_frame_free(&binary->frames);
    free(binary->path);
    free(binary);
}
