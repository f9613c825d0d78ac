#include "import/chrome/skim.h"

#include "import/json/scan.h"

#include <string.h>

#define BLOCK_BYTES 64
/* Braces in strings mislead it. These end such a search early. */
#define MAX_SKIM_DEPTH 16
#define MAX_SKIM_BYTES (64 << 10)

static inline uint64_t load_word(const char *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

/* The state has 128 bits, so that a chance collision is far less likely than a fault of memory. */
static inline void mix(uint64_t hash[2], uint64_t low, uint64_t high) {
    uint64_t x = low ^ hash[0], y = high ^ hash[1];
    __uint128_t product = (__uint128_t)x * y;
    hash[0] = ((uint64_t)product ^ y) + UINT64_C(0x9e3779b97f4a7c15);
    hash[1] = ((uint64_t)(product >> 64) ^ x) + UINT64_C(0xc2b2ae3d27d4eb4f);
}

static inline void hash_run(uint64_t hash[2], const char *at, size_t size) {
    static const uint64_t ones_then_zeros[4] = {UINT64_MAX, UINT64_MAX};
    for (; size >= 16; at += 16, size -= 16)
        mix(hash, load_word(at), load_word(at + 8));
    const char *mask = (const char *)ones_then_zeros + 16 - size;
    mix(hash, load_word(at) & load_word(mask),
        (load_word(at + 8) & load_word(mask + 8)) | (uint64_t)size << 56);
}

static inline __m128i match_digits(const char *at) {
    return _mm_cmplt_epi8(_mm_add_epi8(json_load(at), _mm_set1_epi8(128 - '0')), _mm_set1_epi8(-128 + 10));
}

/* The braces, and the colons that have a digit close behind. */
static inline uint64_t find_marks(const char *block) {
    uint64_t marks = 0;
#pragma GCC unroll 4
    for (int i = 0; i < BLOCK_BYTES; i += 16) {
        __m128i bytes = json_load(block + i);
        __m128i colons = json_match(bytes, ':') & (match_digits(block + i + 1) | match_digits(block + i + 2));
        marks |= (uint64_t)_mm_movemask_epi8(colons | json_match(bytes, '{') | json_match(bytes, '}')) << i;
    }
    return marks;
}

#define ENDS_IN(colon, key) (memcmp((colon) - (sizeof(key) - 1), key, sizeof(key) - 1) == 0)

/* The key is guessed from its end, within the event. VARIABLE_COUNT stands for none. */
static inline enum variable variable_before(const char *colon, int depth) {
    if (depth == 1)
        return ENDS_IN(colon, "\"ts\"")                             ? VARIABLE_TS
               : ENDS_IN(colon, "dur\"") && colon[-5] == '"'        ? VARIABLE_DUR
               : ENDS_IN(colon, "\"id\"")                           ? VARIABLE_ID
               : ENDS_IN(colon, "tts\"") || ENDS_IN(colon, "dur\"") ? VARIABLE_DROPPED
                                                                    : VARIABLE_COUNT;
    if (depth > 2)
        return VARIABLE_COUNT;
    if (ENDS_IN(colon, "rnal id\""))
        return VARIABLE_EXTERNAL_ID;
    if (ENDS_IN(colon, "elation\"") || ENDS_IN(colon, "tion_id\""))
        return VARIABLE_CORRELATION;
    bool is_dropped =
        ENDS_IN(colon, "\"Ev Idx\"") || ENDS_IN(colon, "tion id\"") || ENDS_IN(colon, " number\"") ||
        ENDS_IN(colon, "thon id\"") || ENDS_IN(colon, "rent id\"") || ENDS_IN(colon, " (GB/s)\"") ||
        ENDS_IN(colon, "rnal ts\"") || ENDS_IN(colon, "t Index\"") || ENDS_IN(colon, "\"queued\"");
    return is_dropped ? VARIABLE_DROPPED : VARIABLE_COUNT;
}

static inline unsigned count_digits(const char *at) {
    return __builtin_ctz(~_mm_movemask_epi8(match_digits(at)));
}

/* Of 1 to 8 digits: pairs, then fours, then all eight are summed side by side in one word. */
static inline uint64_t read_eight(const char *at, unsigned count) {
    uint64_t word = (load_word(at) & UINT64_C(0x0f0f0f0f0f0f0f0f)) << 8 * (8 - count);
    word = (word * (1 + (10 << 8)) >> 8) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * (1 + (100 << 16)) >> 16) & UINT64_C(0x0000ffff0000ffff);
    return word * (1 + (UINT64_C(10000) << 32)) >> 32;
}

/* Takes a plain number of up to 16 digits and any fraction, and returns its end; NULL for any other. */
static inline const char *read_number(const char *at, bool is_time, int64_t *value_ret) {
    unsigned count = count_digits(at);
    if (!count || (*at == '0' && count > 1) || (count == 16 && (json_is_digit(at[16]) || *at == '9')))
        return NULL;
    uint64_t value = count <= 8 ? read_eight(at, count)
                                : read_eight(at, count - 8) * 100000000 + read_eight(at + count - 8, 8);
    at += count;
    value *= is_time ? 1000 : 1;
    if (*at == '.') {
        count = count_digits(++at);
        if (!count)
            return NULL;
        uint32_t digits = load_word(at) & 0x0f0f0f0f & ((UINT64_C(1) << 8 * (count < 4 ? count : 4)) - 1);
        unsigned first = digits & 0xff;
        value += is_time
                     ? 100 * first + 10 * (digits >> 8 & 0xff) + (digits >> 16 & 0xff) + (digits >> 24 >= 5)
                     : first >= 5;
        for (at += count; count == 16 && json_is_digit(*at);)
            at++;
    }
    *value_ret = (int64_t)value;
    return (*at | 0x20) == 'e' ? NULL : at;
}

bool skim_event(const char *at, const char *end, struct skim *skim_ret, struct spots *spots_ret) {
    uint64_t hash[2] = {UINT64_C(0x2545f4914f6cdd1d), UINT64_C(0xd6e8feb86659fd93)};
    const char *unhashed = at;
    size_t spots = 0;
    int depth = 0;
    memset(skim_ret->values, 0, sizeof skim_ret->values);
    end = end - at > MAX_SKIM_BYTES ? at + MAX_SKIM_BYTES : end;
    for (const char *block = at; block < end; block += BLOCK_BYTES)
        for (uint64_t marks = find_marks(block); marks; marks &= marks - 1) {
            const char *mark = block + __builtin_ctzll(marks);
            if (*mark != ':') {
                depth += *mark == '{' ? 1 : -1;
                if (depth > MAX_SKIM_DEPTH || mark >= end)
                    return false;
                if (depth)
                    continue;
                hash_run(hash, unhashed, mark + 1 - unhashed);
                memcpy(skim_ret->hash, hash, sizeof hash);
                skim_ret->size = mark + 1 - at;
                spots_ret->count = spots;
                return true;
            }
            if (mark >= end || spots == MAX_SPOTS)
                return false;
            enum variable variable =
                mark - at > 3 * depth + 1 ? variable_before(mark, depth) : VARIABLE_COUNT;
            if (variable == VARIABLE_COUNT)
                continue;
            const char *number = mark + 1 + (mark[1] == ' ' || mark[1] == '"');
            int64_t value;
            const char *number_end = read_number(number, variable <= VARIABLE_DUR, &value);
            if (!number_end)
                continue;
            skim_ret->values[variable] = value;
            spots_ret->items[spots++] = (struct spot){{number, number_end - number}, variable};
            hash_run(hash, unhashed, number - unhashed);
            unhashed = number_end;
        }
    return false;
}
