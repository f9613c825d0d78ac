/* Preloaded in front of a real libtorch, it stands for a release in which one thing has changed. */

#include <stddef.h>

#if defined(MOVED_INPUTS)
size_t input_count(const size_t *function) __asm__("_ZNK2at14RecordFunction10num_inputsEv");
size_t input_count(const size_t *function) {
    return function[1];
}
#elif defined(MOVED_SIZES)
struct numbers {
    const size_t *first;
    size_t count;
};
struct numbers sizes(const size_t *tensor) __asm__("_ZNK3c1010TensorImpl12sizes_customEv");
struct numbers sizes(const size_t *tensor) {
    return (struct numbers){tensor + 3, 1};
}
#else
int has_none_of_the_symbols;
#endif
