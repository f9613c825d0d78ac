// A libtorch program with no Python. For each line of input it multiplies two matrices on a new thread, and
// opens the ranges that PyTorch's NCCL backend does, through the same macro.

#include <ATen/ops/mm.h>
#include <ATen/ops/ones.h>
#include <torch/csrc/distributed/c10d/ParamCommsUtils.hpp>

#include <cstdio>
#include <thread>

static void describe_collective(const char *operation, int64_t sequence, bool is_point_to_point) {
    std::vector<at::Tensor> tensors = {at::ones({100}, at::kHalf)};
    RECORD_PARAM_COMMS_DATA(std::make_tuple(sequence, is_point_to_point),
                            std::make_tuple(std::string("7"), std::string("a group's description")), tensors,
                            tensors, 0, operation, 100, 100, at::kHalf, std::vector<int64_t>(),
                            std::vector<int64_t>(), 2, 4, 3);
    at::RecordFunction work(at::RecordScope::USER_SCOPE);
    std::vector<c10::IValue> inputs = {tensors[0]};
    work.before(std::string("nccl:") + operation, &inputs);
}

static void serve() {
    RECORD_USER_SCOPE("request");
    at::Tensor product = at::mm(at::ones({3, 5}), at::ones({5, 7}));
    describe_collective("all_reduce", 41, false);
    describe_collective("send", 9, true);
    std::printf("done %g\n", *product.const_data_ptr<float>());
}

int main() {
    std::printf("ready\n");
    for (char line[16]; std::fflush(stdout) == 0 && std::fgets(line, sizeof line, stdin);)
        std::thread(serve).join();
}
