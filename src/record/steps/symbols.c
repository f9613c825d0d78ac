#include "record/steps/symbols.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "store/demangle.h"

#include <sys/param.h>

#define MAX_SYMBOLS (4 << 20)
#define MAX_STRING_BYTES (256 << 20)
#define MAX_NAME_BYTES 4096
#define MAX_DEMANGLED 50000

enum closeness { MATCH_NONE, MATCH_WITHOUT_SCOPE, MATCH_WHOLE };

static bool is_identifier_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_';
}

/* "step" of "ns::Model<float>::step<int>(int) const". */
static char *last_identifier(const char *name) {
    static const char anonymous[] = "(anonymous namespace)";
    const char *start = name;
    int length = 0, depth = 0;
    for (const char *at = name; *at; at++) {
        if (text_starts_with(at, anonymous))
            at += strlen(anonymous) - 1;
        else if (!depth && strchr("([.", *at))
            break;
        depth += (*at == '<') - (*at == '>');
        if (depth || !is_identifier_byte(*at))
            continue;
        start = at == name || !is_identifier_byte(at[-1]) ? at : start;
        length = (int)(at - start) + 1;
    }
    /* An operator's name is not spelled out when it is mangled. */
    return must_format("%.*s", length == 8 && strncmp(start, "operator", 8) == 0 ? 0 : length, start);
}

void symbol_search_start(struct symbol_search *search, const struct process *process, const char *name) {
    *search =
        (struct symbol_search){.name = name, .identifier = last_identifier(name), .map.process = process};
    search->nearest.wanted = search->identifier;
}

/* Whether only template arguments, tags, parameters and qualifiers are left: no inner scope. */
static bool ends_name(const char *rest) {
    int depth = 0;
    for (const char *at = rest; *at; at++) {
        depth += (strchr("<([", *at) != NULL) - (strchr(">)]", *at) != NULL);
        if (!depth && *at == ':')
            return false;
    }
    return strchr("(<[ ", *rest);
}

/* The wanted text may leave out a return type, outer scopes, template arguments and parameters. */
static enum closeness compare_demangled(const char *text, const char *wanted) {
    size_t length = strlen(wanted);
    int depth = 0;
    for (const char *at = text; *at; at++) {
        bool begins_name = at == text || at[-1] == ' ';
        if (!depth && (begins_name || at[-1] == ':') && strncmp(at, wanted, length) == 0 &&
            ends_name(at + length) && !strstr(text, " thunk to "))
            return begins_name ? MATCH_WHOLE : MATCH_WITHOUT_SCOPE;
        depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
    }
    return MATCH_NONE;
}

/* Each identifier in a mangled name follows its length. */
static void offer_identifiers(struct symbol_search *search, const char *mangled) {
    for (const char *at = mangled; *(at += strcspn(at, "123456789"));) {
        char *start, identifier[NEAREST_NAME_SIZE];
        size_t length = strtoul(at, &start, 10);
        length = strnlen(start, MIN(length, MAX_NAME_BYTES));
        if (length < sizeof identifier) {
            *(char *)mempcpy(identifier, start, length) = '\0';
            nearest_offer(&search->nearest, identifier);
        }
        at = start + length;
    }
}

static enum closeness compare(struct symbol_search *search, char *name) {
    name[strcspn(name, "@")] = '\0';
    if (strcmp(name, search->name) == 0)
        return MATCH_WHOLE;
    /* The compiler's copies of a function begin where it does, and its split parts do not. */
    if (strstr(name, ".cold") || strstr(name, ".part"))
        return MATCH_NONE;
    name[strcspn(name, ".")] = '\0';
    if (strcmp(name, search->name) == 0)
        return MATCH_WHOLE;
    if (strncmp(name, "_Z", 2) != 0 || strncmp(search->name, "_Z", 2) == 0) {
        nearest_offer(&search->nearest, name);
        return MATCH_NONE;
    }
    if (!search->count)
        offer_identifiers(search, name);
    char spelled[MAX_NAME_BYTES] = "";
    if (*search->identifier)
        snprintf(spelled, sizeof spelled, "%zu%s", strlen(search->identifier), search->identifier);
    if (!strstr(name, spelled) || ++search->demangled > MAX_DEMANGLED)
        return MATCH_NONE;
    AUTO_FREE char *text = demangle(name);
    return text ? compare_demangled(text, search->name) : MATCH_NONE;
}

static void add_match(struct symbol_search *search, int closeness, uint64_t address) {
    if (closeness == MATCH_NONE || closeness < search->closeness)
        return;
    search->count = closeness > search->closeness ? 0 : search->count;
    search->closeness = closeness;
    for (size_t i = 0; i < MIN(search->count, MAX_SYMBOL_ADDRESSES); i++)
        if (search->addresses[i] == address)
            return;
    if (search->count++ < MAX_SYMBOL_ADDRESSES)
        search->addresses[search->count - 1] = address;
}

/* What is not there reads as zeros, and so does the byte after the end. */
static void *read_table(const struct binary *binary, uint64_t position, size_t size) {
    void *table = must_calloc(size + 1, 1);
    if (pread(binary->fd >= 0 ? binary->fd : binary->image.process->memory_fd, table, size, (off_t)position) <
        0)
        memset(table, 0, size);
    return table;
}

void symbol_search_binary(struct symbol_search *search, const struct binary *binary) {
    size_t count = MIN(binary->symbols.count, MAX_SYMBOLS), size = 0;
    AUTO_FREE Elf64_Sym *symbols = read_table(binary, binary->symbols.symbols, count * sizeof *symbols);
    for (size_t i = 0; i < count; i++)
        size = MAX(size, MIN((size_t)symbols[i].st_name + MAX_NAME_BYTES, MAX_STRING_BYTES));
    AUTO_FREE char *strings = read_table(binary, binary->symbols.strings, size);
    for (const Elf64_Sym *symbol = symbols; symbol < symbols + count; symbol++) {
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF ||
            symbol->st_name >= size)
            continue;
        char name[MAX_NAME_BYTES];
        const char *text = strings + symbol->st_name;
        *(char *)mempcpy(name, text, strnlen(text, sizeof name - 1)) = '\0';
        add_match(search, (int)compare(search, name), binary->image.bias + symbol->st_value);
    }
}

void symbol_search_more(struct symbol_search *search) {
    code_map_read(&search->map);
    for (; search->searched < search->map.binaries.count; search->searched++) {
        struct binary *binary = search->map.binaries.items[search->searched];
        if (strstr(binary->path, "gputap-probe"))
            continue;
        if (!binary->is_open)
            binary_open(binary, search->map.process);
        symbol_search_binary(search, binary);
    }
}

void symbol_search_free(struct symbol_search *search) {
    code_map_free(&search->map);
    free(search->identifier);
}
