#include "store/flops/peaks.h"

#include <fnmatch.h>
#include <string.h>

/* The makers' figures in TFLOP/s, without sparsity; docs/torch.md has their sources. A name must match whole,
 * so that a slice of a card ("… MIG 1g.10gb") or a variant with other clocks has none. */
static const struct {
    const char *pattern;
    /* other, float64, float32, tf32, float16, bfloat16, float8, int8 */
    double teraflops[NUMBER_TYPE_COUNT];
    int64_t compute_units; /* where a partition of the card has the name of the whole; else 0 */
} cards[] = {
    {"NVIDIA GB200", {0, 0, 0, 1250, 2500, 2500, 5000, 5000}, 0},
    {"NVIDIA B200", {0, 0, 0, 1125, 2250, 2250, 4500, 4500}, 0},
    {"NVIDIA H200", {0, 67, 67, 494.5, 989, 989, 1979, 1979}, 0},
    {"NVIDIA H100 80GB HBM3", {0, 67, 67, 494.5, 989, 989, 1979, 1979}, 0},
    {"NVIDIA H100 PCIe", {0, 0, 51, 378, 756, 756, 1513, 1513}, 0},
    {"*A100-*GB", {0, 19.5, 19.5, 156, 312, 312, 0, 624}, 0},
    {"NVIDIA A100 80GB PCIe", {0, 19.5, 19.5, 156, 312, 312, 0, 624}, 0},
    {"NVIDIA L40S", {0, 0, 91.6, 183, 362, 362, 733, 733}, 0},
    {"NVIDIA L4", {0, 0, 30.3, 60, 121, 121, 0, 242}, 0},
    {"NVIDIA A10", {0, 0, 31.2, 62.5, 125, 125, 0, 250}, 0},
    {"Tesla T4", {0, 0, 8.1, 0, 65, 0, 0, 130}, 0},
    {"Tesla V100-SXM2-*GB", {0, 7.8, 15.7, 0, 125, 0, 0, 0}, 0},
    {"Tesla V100-PCIE-*GB", {0, 7, 14, 0, 112, 0, 0, 0}, 0},
    {"AMD Instinct MI355X*", {0, 0, 157.3, 0, 2500, 2500, 5000, 5000}, 256},
    {"AMD Instinct MI350X*", {0, 0, 144.2, 0, 2300, 2300, 4600, 4600}, 256},
    {"AMD Instinct MI325X*", {0, 163.4, 163.4, 0, 1307.4, 1307.4, 2614.9, 2614.9}, 304},
    {"AMD Instinct MI300X*", {0, 163.4, 163.4, 0, 1307.4, 1307.4, 2614.9, 2614.9}, 304},
    /* Each of a card's two dies is a device. The MI210 is one die of an MI250. */
    {"AMD Instinct MI250X*", {0, 0, 0, 0, 191.5, 191.5, 0, 191.5}, 110},
    {"AMD Instinct *MI250", {0, 0, 0, 0, 181, 181, 0, 181}, 104},
    {"AMD Instinct MI210", {0, 0, 0, 0, 181, 181, 0, 181}, 104},
};

double peak_flops_per_second(const struct process_info *process, const struct flops_key *key) {
    if (key->timed_on != TIMED_ON_GPU)
        return 0;
    LIST_EACH (card, &process->devices)
        for (size_t i = 0; card->id == key->device && card->name && i < COUNT_OF(cards); i++)
            if (fnmatch(cards[i].pattern, card->name, 0) == 0 && !strstr(card->name, "MIG") &&
                (!cards[i].compute_units || !card->sm_count || card->sm_count == cards[i].compute_units))
                return cards[i].teraflops[key->data_type] * 1e12;
    return 0;
}
