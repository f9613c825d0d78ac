#include "store/summary/families.h"

#include "base/memory.h"

#include <ctype.h>
#include <string.h>

/* The rest of a longer name is template arguments that say nothing new. */
#define MAX_READ 1024

static const char *const family_texts[FAMILY_COUNT] = {
    "other",   "gemm",      "attention",    "convolution", "normalization", "softmax",
    "pooling", "reduction", "elementwise",  "optimizer",   "embedding",     "indexing",
    "sort",    "routing",   "quantization", "fft",         "collective",    "copy",
};
const struct labels kernel_family_labels = {family_texts, FAMILY_COUNT, FAMILY_OTHER};

/* A kernel with one of these anywhere in its name, in any case, is communication. */
static const char *const comm_marks[] = {
    "nccl",
    "rccl",
    "msccl",
    "pcclkernel",
    "quickreduce",
    "dpsk::ep::",
    "deep_ep",
    "nvshmem",
    "multimem_all_reduce",
    "cross_device_reduce",
    "allreducekernel",
    "allreduce_kernel",
    "all_reducekernel",
    "all_reduce_kernel",
    "allreducefusion",
    "allreduce_fusion",
    "all_reducefusion",
    "all_reduce_fusion",
};

enum scope {
    FUNCTION,  /* tried on the function's own name, and on its template arguments if no rule fits that */
    ARGUMENTS, /* for wrappers: tried with the template arguments at once */
};

/* The first rule that fits gives the family, and the use of tensor cores unless a rule above it is about
 * that. Patterns are in lower case and separated by spaces. Each may fit anywhere; `*` stands for any text.
 */
static const struct rule {
    enum kernel_family family; /* FAMILY_OTHER in a rule that is only about tensor cores */
    enum tensor_use tensor_cores;
    enum scope scope;
    const char *patterns;
} rules[] = {
    /* clang-format off */
    /* Inductor lists the operators around the kernel, even a matmul that runs elsewhere. */
    {FAMILY_ELEMENTWISE, TENSOR_NO, FUNCTION, "triton_poi_ triton_for_"},
    {FAMILY_NORMALIZATION, TENSOR_NO, FUNCTION, "triton_red_*norm triton_per_*norm"},
    {FAMILY_SOFTMAX, TENSOR_NO, FUNCTION, "triton_red_*softmax triton_per_*softmax"},
    {FAMILY_REDUCTION, TENSOR_NO, FUNCTION, "triton_red_ triton_per_ triton_spl_"},

    /* PyTorch's wrappers. */
    {FAMILY_COPY, TENSOR_NO, ARGUMENTS, "multi_tensor_apply*copyfunctor elementwise_kernel*_copy_kernel"},
    {FAMILY_OPTIMIZER, TENSOR_NO, FUNCTION,
     "multi_tensor_apply _adam ::adam adamw adam_ sgd_ fused_sgd lamb_ optimizer"},
    {FAMILY_INDEXING, TENSOR_NO, FUNCTION, "index_elementwise scatter_gather_elementwise"},
    {FAMILY_ELEMENTWISE, TENSOR_NO, FUNCTION, "elementwise_kernel distribution_elementwise"},

    /* Composable Kernel's, whose one entry takes the kernel as an argument. */
    {FAMILY_ATTENTION, TENSOR_YES, ARGUMENTS,
     "kentry*fmhafwdkernel kentry*fmhafwdsplitkvkernel kentry*fmhabwddqdkdv batched_gemm_softmax_gemm"},
    {FAMILY_ROUTING, TENSOR_NO, ARGUMENTS, "kentry*moesorting"},
    {FAMILY_GEMM, TENSOR_YES, ARGUMENTS, "kentry*gemmkernel kentry*flatmmkernel"},

    /* Names that hold another family's word. */
    {FAMILY_ELEMENTWISE, TENSOR_NO, FUNCTION, "rotary _rope rope_ ::rope act_and_mul silu_and_mul gelu_and_mul"},
    {FAMILY_EMBEDDING, TENSOR_NO, FUNCTION, "embedding pooled_emb compute_grad_weight sum_and_scatter partial_segment"},
    {FAMILY_QUANTIZATION, TENSOR_NO, FUNCTION, "fbgemm_gpu::*quant fbgemm_gpu::*rowwise_to fbgemm_gpu::*qparam"},
    {FAMILY_INDEXING, TENSOR_NO, FUNCTION,
     "fbgemm_gpu::*permute fbgemm_gpu::*bucketize fbgemm_gpu::*offsets fbgemm_gpu::*jagged kv_indices"},
    {FAMILY_COPY, TENSOR_NO, FUNCTION,
     "reshape_and_cache concat_and_cache kvcache_ store_kvcache marlin*repack nchwtonhwc nhwctonchw"},
    {FAMILY_ROUTING, TENSOR_NO, FUNCTION,
     "routing moe_align moe_sum moesoftmax moetopk topkgating topk_softmax moe*finalize finalize_matmul "
     "bitmatrix expert_tokens"},
    {FAMILY_NORMALIZATION, TENSOR_NO, FUNCTION, "flashinfer::norm ck::kernel_normalization"},
    {FAMILY_GEMM, TENSOR_YES, FUNCTION, "mfma_moe"},

    /* Helpers of matrix kernels. */
    {FAMILY_ATTENTION, TENSOR_NO, FUNCTION,
     "flash*combine flash_bwd_dot flash_bwd_convert flash*preprocess flash*postprocess attention*_reduce_ "
     "reduce_segments merge_attn mergestate"},
    {FAMILY_GEMM, TENSOR_NO, FUNCTION, "splitkreduce reducesplitk postgsu epilogue::impl::globalkernel"},
    {FAMILY_CONVOLUTION, TENSOR_NO, FUNCTION,
     "im2col im2d2col im3d2col col2im winograd_nonfused winogradtiles cudnn*offsetskernel reduce_wgrad"},

    /* The instruction or its shape, as cuBLAS, cuDNN, CUTLASS, Tensile, MIOpen and CK spell them. */
    {FAMILY_OTHER, TENSOR_NO, FUNCTION, "_ffma _dfma _simt_"},
    {FAMILY_OTHER, TENSOR_YES, FUNCTION,
     "tensorop wmma hmma imma_ gmma _umma tcgen05 mfma _xdl h884 s884 d884 h1688 s1688 c1688 h16816 s16816 "
     "i8816 i16832 xmma*_tensor xmma*warpgroupsize xmma_implicit_gemm xmma_gemm xmma_sparse xmma_warp_spec "
     "cijk_*_mi4x cijk_*_mi16x cijk_*_mi32x igemm_*_gtcx"},

    {FAMILY_ATTENTION, TENSOR_YES, FUNCTION,
     "flash_fwd flash_bwd flashattnfwd flashattnbwd fmhasm fmha_cutlass*_sm8 fmha_v2_flash batchprefillwith"},
    {FAMILY_ATTENTION, TENSOR_UNKNOWN, FUNCTION,
     "attention attn fmha flash_ sdpa _mla mla_ batchdecodewith _fwd_kernel_stage _fwd_grouped_kernel "
     "bwd_kernel_fuse bwd_kernel_dk_dv bwd_kernel_dq"},
    {FAMILY_CONVOLUTION, TENSOR_NO, FUNCTION,
     "scudnn convolve_sgemm dgrad_engine wgrad_alg*_engine conv_depthwise naive_conv"},
    {FAMILY_CONVOLUTION, TENSOR_UNKNOWN, FUNCTION,
     "convol conv_ conv1 conv2 conv3 asmconv fprop dgrad wgrad winograd implicit_gemm "
     "igemm_fwd igemm_bwd igemm_wrw 884cudnn 1688cudnn 16816cudnn"},
    {FAMILY_GEMM, TENSOR_YES, FUNCTION, "nvjet_ bmm_*_sm10 deep_gemm*_gemm marlin machete"},
    {FAMILY_GEMM, TENSOR_NO, FUNCTION,
     "_sgemm_ _hgemm_ _cgemm_ _gcgemm_ sgemm_largek magma_sgemm gemmk1_ gemmsn_ gemv2 gemvx gemvnsp cijk_*_mt"},
    {FAMILY_GEMM, TENSOR_UNKNOWN, FUNCTION,
     "gemm gemv matmul cijk_ bmm_ triton_tem_ triton_mm scaled_mm fused_moe_kernel fmoe wvsplitk"},

    {FAMILY_COLLECTIVE, TENSOR_NO, FUNCTION,
     "all_reduce allreduce all_gather allgather reduce_scatter reducescatter all_to_all alltoall"},
    {FAMILY_NORMALIZATION, TENSOR_NO, FUNCTION,
     "layer_norm layernorm rms_norm rmsnorm batch_norm batchnorm group_norm groupnorm instance_norm weight_norm "
     "bn_fw bn_bw ln_fwd ln_bwd gammabeta rowwisemoments"},
    {FAMILY_SOFTMAX, TENSOR_NO, FUNCTION, "softmax cross_entropy xentropy"},
    {FAMILY_POOLING, TENSOR_NO, FUNCTION, "max_pool avg_pool average_pool maxpool avgpool pooling"},
    {FAMILY_QUANTIZATION, TENSOR_NO, FUNCTION, "quant"},
    {FAMILY_FFT, TENSOR_UNKNOWN, FUNCTION, "fft"},
    {FAMILY_SORT, TENSOR_NO, FUNCTION, "sort topk top_k"},
    {FAMILY_REDUCTION, TENSOR_NO, FUNCTION, "reduc lpnorm scan cumsum argmax dot_kernel nll_loss nllcriterion"},
    {FAMILY_INDEXING, TENSOR_NO, FUNCTION, "index indices gather scatter deviceselect devicecompact nonzero"},
    {FAMILY_COPY, TENSOR_NO, FUNCTION, "copy memcpy memset fillbuffer transpose concat permute"},
    {FAMILY_ELEMENTWISE, TENSOR_NO, FUNCTION,
     "elementwise pointwise dropout activation gelu silu swiglu relu clamp subtensorop scalepackedtensor "
     "scal_kernel loop_*fusion wrapped_"},
    /* clang-format on */
};

struct text {
    char bytes[MAX_READ];
    size_t size;
};

bool kernel_is_comm(const char *name) {
    for (size_t i = 0; i < COUNT_OF(comm_marks); i++)
        if (strcasestr(name, comm_marks[i]))
            return true;
    return false;
}

/* Both texts are in lower case, and lack the parameters. */
static void split_name(const char *name, struct text *function, struct text *with_arguments) {
    int depth = 0, parentheses = 0; /* within parentheses, < and > compare */
    function->size = with_arguments->size = 0;
    for (const char *at = name; *at && at < name + MAX_READ; at++) {
        if (*at == '(' && !depth && at > name && at[-1] != ' ' && at[-1] != ':')
            break;
        char letter = (char)tolower((unsigned char)*at);
        parentheses += (letter == '(') - (letter == ')');
        depth += letter == '<' && !parentheses;
        with_arguments->bytes[with_arguments->size++] = letter;
        if (!depth)
            function->bytes[function->size++] = letter;
        depth -= depth && letter == '>' && !parentheses;
    }
}

static bool fits(const char *patterns, const struct text *text) {
    const char *from = text->bytes, *end = text->bytes + text->size;
    for (const char *at = patterns;; at++) {
        size_t size = strcspn(at, "* ");
        from = from ? memmem(from, end - from, at, size) : NULL;
        at += size;
        if (*at == '*')
            from = from ? from + size : NULL;
        else if (from || !*at)
            return from != NULL;
        else
            from = text->bytes;
    }
}

static const struct rule *find_family(const struct text *function, const struct text *with_arguments) {
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
        if (rule->family != FAMILY_OTHER &&
            fits(rule->patterns, rule->scope == ARGUMENTS ? with_arguments : function))
            return rule;
    return NULL;
}

struct kernel_nature kernel_nature_of(const char *name) {
    if (kernel_is_comm(name))
        return (struct kernel_nature){FAMILY_COLLECTIVE, TENSOR_NO};
    struct text function, with_arguments;
    split_name(name, &function, &with_arguments);
    const struct rule *found = find_family(&function, &with_arguments);
    if (!found && with_arguments.size > function.size)
        found = find_family(&with_arguments, &with_arguments);
    struct kernel_nature nature = {FAMILY_OTHER, TENSOR_UNKNOWN};
    if (found)
        nature = (struct kernel_nature){found->family, found->tensor_cores};
    if (found && !family_multiplies_matrices(found->family))
        return nature;
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules) && rule != found; rule++)
        if (rule->family == FAMILY_OTHER && fits(rule->patterns, &with_arguments))
            return (struct kernel_nature){nature.family, rule->tensor_cores};
    return nature;
}
