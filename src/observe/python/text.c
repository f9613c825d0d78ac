#include "observe/python/text.h"

#define STATE_KIND_MASK 7
#define STATE_COMPACT 8
#define STATE_ASCII 16
#define REPLACEMENT 0xfffd
#define ESCAPED_BYTE_BASE 0xdc00

static bool is_character(uint32_t point) {
    return point && point <= 0x10ffff && (point < 0xd800 || point > 0xdfff);
}

static char *encode(char *out, uint32_t point) {
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    int following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = (char)(leads[following] | point >> 6 * following);
    while (following--)
        *out++ = (char)(0x80 | (point >> 6 * following & 0x3f));
    return out;
}

/* The length of the UTF-8 sequence that starts a NUL-terminated text, or 0 if it is not valid. */
static size_t sequence_length(const uint8_t *bytes) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*bytes < 0x80)
        return *bytes != 0;
    if (*bytes < 0xc0 || *bytes >= 0xf8)
        return 0;
    size_t length = 2 + (size_t)(*bytes >= 0xe0) + (size_t)(*bytes >= 0xf0);
    uint32_t point = *bytes & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3f);
    }
    return point >= smallest[length] && is_character(point) ? length : 0;
}

void python_text_repair(char *text) {
    while (*text) {
        size_t length = sequence_length((const uint8_t *)text);
        if (length)
            text += length;
        else
            *text++ = '?';
    }
}

static uint32_t point_at(const uint8_t *data, size_t width, size_t index) {
    uint32_t point = 0;
    memcpy(&point, data + index * width, width);
    return point;
}

/* Writes the one character that escaped bytes spell from `index` on. Returns its length, or 0. */
static size_t restore_escaped(const uint8_t *data, size_t width, size_t index, size_t count, char *out) {
    uint8_t bytes[5] = {0};
    for (size_t i = 0; i < 4 && index + i < count; i++) {
        uint32_t byte = point_at(data, width, index + i) - ESCAPED_BYTE_BASE;
        if (byte < 0x80 || byte > 0xff)
            break;
        bytes[i] = (uint8_t)byte;
    }
    size_t length = sequence_length(bytes);
    memcpy(out, bytes, length);
    return length;
}

static void transcode(const uint8_t *data, size_t width, size_t count, char *out) {
    for (size_t i = 0; i < count;) {
        uint32_t point = point_at(data, width, i);
        size_t restored = is_character(point) ? 0 : restore_escaped(data, width, i, count, out);
        out = restored ? out + restored : encode(out, is_character(point) ? point : REPLACEMENT);
        i += restored ? restored : 1;
    }
    *out = '\0';
}

bool python_text_read(const struct python_reader *reader, const struct python_layout *layout,
                      uint64_t address, char text[PYTHON_TEXT_SIZE]) {
    const struct python_offsets *at = &layout->at;
    uint8_t header[PYTHON_MAX_HEADER_SIZE];
    size_t last_field = at->string_state > at->string_length ? at->string_state : at->string_length;
    if (!python_read(reader, address, header, last_field + sizeof(uint64_t)))
        return false;
    uint32_t state = (uint32_t)int_at(header, at->string_state) >> layout->string_kind_shift;
    size_t width = state & STATE_KIND_MASK;
    uint64_t count = word_at(header, at->string_length);
    if ((width != 1 && width != 2 && width != 4) || count > INT32_MAX)
        return false;
    if (count > PYTHON_MAX_TEXT_LENGTH)
        count = PYTHON_MAX_TEXT_LENGTH;

    uint64_t start = address + at->string_ascii_data;
    if (!(state & STATE_COMPACT) || !(state & STATE_ASCII))
        start += layout->string_compact_size;
    /* An instance of a subclass of str points to its characters. */
    if (!(state & STATE_COMPACT) && !python_read_word(reader, start, &start))
        return false;
    uint8_t data[4 * PYTHON_MAX_TEXT_LENGTH];
    if (!python_read(reader, start, data, count * width))
        return false;
    transcode(data, width, count, text);
    return true;
}
