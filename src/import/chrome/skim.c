#include "import/chrome/skim.h"

#include "import/json/scan.h"

#include <immintrin.h>
#include <string.h>

#define WIDE __attribute__((target("avx2,bmi,bmi2")))
#define INLINE static inline __attribute__((always_inline))

#define BLOCK_BYTES 64
/* Braces in strings mislead it. These end such a search early. */
#define MAX_SKIM_DEPTH 16
#define MAX_SKIM_BYTES (64 << 10)

INLINE uint64_t load_word(const char *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

/* The state has 128 bits, so that a chance collision is far less likely than a fault of memory. */
INLINE void mix(uint64_t hash[2], uint64_t low, uint64_t high) {
    uint64_t x = low ^ hash[0], y = high ^ hash[1];
    __uint128_t product = (__uint128_t)x * y;
    hash[0] = ((uint64_t)product ^ y) + UINT64_C(0x9e3779b97f4a7c15);
    hash[1] = ((uint64_t)(product >> 64) ^ x) + UINT64_C(0xc2b2ae3d27d4eb4f);
}

INLINE void hash_run(uint64_t hash[2], const char *at, size_t size) {
    static const uint64_t ones_then_zeros[4] = {UINT64_MAX, UINT64_MAX};
    for (; size >= 16; at += 16, size -= 16)
        mix(hash, load_word(at), load_word(at + 8));
    const char *mask = (const char *)ones_then_zeros + 16 - size;
    mix(hash, load_word(at) & load_word(mask),
        (load_word(at + 8) & load_word(mask + 8)) | (uint64_t)size << 56);
}

INLINE __m128i match_digits(const char *at) {
    return _mm_cmplt_epi8(_mm_add_epi8(json_load(at), _mm_set1_epi8(128 - '0')), _mm_set1_epi8(-128 + 10));
}

/* The braces, and the colons that have a digit close behind. */
INLINE uint64_t find_marks(const char *block) {
    uint64_t marks = 0;
#pragma GCC unroll 4
    for (int i = 0; i < BLOCK_BYTES; i += 16) {
        __m128i bytes = json_load(block + i);
        __m128i colons = json_match(bytes, ':') & (match_digits(block + i + 1) | match_digits(block + i + 2));
        marks |= (uint64_t)_mm_movemask_epi8(colons | json_match(bytes, '{') | json_match(bytes, '}')) << i;
    }
    return marks;
}

WIDE static inline __m256i match_wide(const char *at, char c) {
    return _mm256_cmpeq_epi8(_mm256_loadu_si256((const __m256i *)at), _mm256_set1_epi8(c));
}

WIDE static inline __m256i match_digits_wide(const char *at) {
    __m256i shifted = _mm256_add_epi8(_mm256_loadu_si256((const __m256i *)at), _mm256_set1_epi8(128 - '0'));
    return _mm256_cmpgt_epi8(_mm256_set1_epi8(-128 + 10), shifted);
}

WIDE static inline uint64_t find_marks_wide(const char *block) {
    uint64_t marks = 0;
#pragma GCC unroll 2
    for (int i = 0; i < BLOCK_BYTES; i += 32) {
        const char *at = block + i;
        __m256i colons = match_wide(at, ':') & (match_digits_wide(at + 1) | match_digits_wide(at + 2));
        marks |= (uint64_t)(uint32_t)_mm256_movemask_epi8(colons | match_wide(at, '{') | match_wide(at, '}'))
                 << i;
    }
    return marks;
}

#define ENDS_IN(colon, key) (memcmp((colon) - (sizeof(key) - 1), key, sizeof(key) - 1) == 0)

/* Guesses from the key's end; `room` bytes of the event lie before the colon. VARIABLE_COUNT is none. */
INLINE enum variable variable_before(const char *colon, ptrdiff_t room, int depth) {
    if (depth == 1 && room >= 5) {
        if (ENDS_IN(colon, "\"ts\""))
            return VARIABLE_TS;
        if (ENDS_IN(colon, "dur\""))
            return colon[-5] == '"' ? VARIABLE_DUR : VARIABLE_DROPPED;
        return ENDS_IN(colon, "\"id\"")  ? VARIABLE_ID
               : ENDS_IN(colon, "tts\"") ? VARIABLE_DROPPED
                                         : VARIABLE_COUNT;
    }
    if (depth != 2 || room < 8)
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

INLINE unsigned count_digits(const char *at) {
    return __builtin_ctz(~_mm_movemask_epi8(match_digits(at)));
}

/* Of 1 to 8 digits: pairs, then fours, then all eight are summed side by side in one word. */
INLINE uint64_t read_eight(const char *at, unsigned count) {
    uint64_t word = (load_word(at) & UINT64_C(0x0f0f0f0f0f0f0f0f)) << 8 * (8 - count);
    word = (word * (1 + (10 << 8)) >> 8) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * (1 + (100 << 16)) >> 16) & UINT64_C(0x0000ffff0000ffff);
    return word * (1 + (UINT64_C(10000) << 32)) >> 32;
}

/* Takes a plain number of up to 16 digits and any fraction, and returns its end; NULL for any other. */
INLINE const char *read_number(const char *at, enum variable variable, int64_t *value_ret) {
    bool is_time = variable <= VARIABLE_DUR;
    unsigned count = count_digits(at);
    if (!count || (*at == '0' && count > 1) || (count == 16 && (json_is_digit(at[16]) || *at == '9')))
        return NULL;
    uint64_t value = variable == VARIABLE_DROPPED ? 0
                     : count <= 8                 ? read_eight(at, count)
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

struct skimmer {
    uint64_t hash[2];
    const char *unhashed;
    size_t spot_count;
};

INLINE void take_number(struct skimmer *skimmer, const char *colon, enum variable variable, struct skim *skim,
                        struct spots *spots) {
    const char *number = colon + 1 + (colon[1] == ' ' || colon[1] == '"');
    int64_t value;
    const char *end = read_number(number, variable, &value);
    if (!end)
        return;
    skim->values[variable] = value;
    if (spots)
        spots->items[skimmer->spot_count] = (struct spot){{number, end - number}, variable};
    skimmer->spot_count++;
    hash_run(skimmer->hash, skimmer->unhashed, number - skimmer->unhashed);
    skimmer->unhashed = end;
}

INLINE bool skim_with(uint64_t (*find)(const char *block), const char *at, const char *end, struct skim *skim,
                      struct spots *spots) {
    struct skimmer skimmer = {{UINT64_C(0x2545f4914f6cdd1d), UINT64_C(0xd6e8feb86659fd93)}, at, 0};
    memset(skim->values, 0, sizeof skim->values);
    end = end - at > MAX_SKIM_BYTES ? at + MAX_SKIM_BYTES : end;
    const char *block = at, *mark = at;
    uint64_t marks = find(block) & ~UINT64_C(1);
    for (int depth = 1; depth; marks &= marks - 1) {
        for (; !marks; marks = find(block))
            if ((block += BLOCK_BYTES) >= end)
                return false;
        mark = block + __builtin_ctzll(marks);
        if (mark >= end || depth > MAX_SKIM_DEPTH || skimmer.spot_count == MAX_SPOTS)
            return false;
        if (*mark != ':') {
            depth += *mark == '{' ? 1 : -1;
            continue;
        }
        enum variable variable = variable_before(mark, mark - at, depth);
        if (variable != VARIABLE_COUNT)
            take_number(&skimmer, mark, variable, skim, spots);
    }
    hash_run(skimmer.hash, skimmer.unhashed, mark + 1 - skimmer.unhashed);
    skim->hash[0] = skimmer.hash[0];
    skim->hash[1] = skimmer.hash[1];
    skim->size = mark + 1 - at;
    if (spots)
        spots->count = skimmer.spot_count;
    return true;
}

WIDE static bool skim_wide(const char *at, const char *end, struct skim *skim_ret) {
    return skim_with(find_marks_wide, at, end, skim_ret, NULL);
}

bool skim_event_and_spots(const char *at, const char *end, struct skim *skim_ret, struct spots *spots_ret) {
    return skim_with(find_marks, at, end, skim_ret, spots_ret);
}

bool skim_event(const char *at, const char *end, struct skim *skim_ret) {
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
        return skim_wide(at, end, skim_ret);
    return skim_event_and_spots(at, end, skim_ret, NULL);
}
