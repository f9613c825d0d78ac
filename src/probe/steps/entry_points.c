#include "probe/steps/entry_points.h"

#include "probe/steps/batches.h"
#include "probe/steps/loss.h"
#include "probe/steps/optimizers.h"

#define AT(module, qualname, its_role) .function = {module, qualname}, .role = its_role

/* clang-format off */
const struct entry_point entry_points[] = {
    {AT("torch.utils.data.dataloader", "DataLoader.__iter__", ROLE_DATA)},
    {AT("torch.utils.data.dataloader", "_BaseDataLoaderIter.__next__", ROLE_DATA)},
    {AT("torch.nn.modules.module", "Module._call_impl", ROLE_FORWARD), .subject = "self"},
    {AT("torch.autograd", "backward", ROLE_BACKWARD), .on_enter = loss_of_backward},
    {AT("torch.autograd", "grad", ROLE_BACKWARD)},
    {AT("torch.optim.optimizer", "Optimizer.__init__", ROLE_NONE), .on_enter = optimizers_note_one},
    /* Subclasses override `step`, and each is wrapped in this. */
    {AT("torch.optim.optimizer", "Optimizer.profile_hook_step.<locals>.wrapper", ROLE_OPTIMIZER),
     .subject = "args", .on_enter = optimizers_note_one},
    /* It skips the optimizer after an overflow. Before PyTorch 2.3 it lay under torch.cuda. */
    {AT("torch.amp.grad_scaler", "GradScaler.step", ROLE_OPTIMIZER), .subject = "optimizer",
     .on_enter = loss_check_scaling},
    {AT("torch.cuda.amp.grad_scaler", "GradScaler.step", ROLE_OPTIMIZER), .subject = "optimizer",
     .on_enter = loss_check_scaling},
    {AT("torch.amp.grad_scaler", "GradScaler.scale", ROLE_NONE), .on_leave = loss_note_scaling},
    {AT("torch.cuda.amp.grad_scaler", "GradScaler.scale", ROLE_NONE), .on_leave = loss_note_scaling},
    {AT("torch.distributed.fsdp.sharded_grad_scaler", "ShardedGradScaler.scale", ROLE_NONE),
     .on_leave = loss_note_scaling},

    {AT("transformers.trainer_callback", "CallbackHandler.on_step_end", ROLE_ITERATION)},
    {AT("transformers.generation.utils", "GenerationMixin.generate", ROLE_REQUEST)},
    {AT("transformers.generation.stopping_criteria", "StoppingCriteriaList.__call__", ROLE_NONE),
     .on_enter = batch_of_generate},
    /* Beam search shows the criteria its candidates, which are more than its batch. */
    {AT("transformers.generation.utils", "GenerationMixin._beam_search_has_unfinished_sequences", ROLE_NONE),
     .on_enter = batch_of_unknown_size},
    /* By its end the loop has waited for the GPU's token. */
    {AT("transformers.generation.utils", "GenerationMixin._has_unfinished_sequences", ROLE_TOKEN)},

    {AT("deepspeed.runtime.engine", "DeepSpeedEngine.backward", ROLE_BACKWARD), .on_leave = loss_of_result},
    {AT("deepspeed.runtime.engine", "DeepSpeedEngine.scale", ROLE_NONE), .on_leave = loss_note_scaling},
    /* `step` runs for each micro-batch. */
    {AT("deepspeed.runtime.engine", "DeepSpeedEngine._take_model_step", ROLE_OPTIMIZER), .subject = "self"},
    {AT("deepspeed.runtime.pipe.engine", "PipelineEngine.train_batch", ROLE_ITERATION),
     .on_leave = loss_of_result},

    {AT("megatron.training.training", "train_step", ROLE_ITERATION), .on_leave = loss_of_megatron},
    {AT("megatron.training", "train_step", ROLE_ITERATION), .on_leave = loss_of_megatron},
    {AT("megatron.core.pipeline_parallel.schedules", "backward_step", ROLE_BACKWARD)},
    {AT("megatron.core.optimizer.optimizer", "ChainedOptimizer.step", ROLE_OPTIMIZER), .subject = "self"},
    {AT("megatron.core.optimizer.optimizer", "MixedPrecisionOptimizer.step", ROLE_OPTIMIZER), .subject = "self"},
    {AT("megatron.core.optimizer.optimizer", "FP32Optimizer.step", ROLE_OPTIMIZER), .subject = "self"},

    {AT("vllm.v1.engine.core", "EngineCore.step", ROLE_TURN)},
    {AT("vllm.v1.engine.core", "EngineCore.step_with_batch_queue", ROLE_TURN)},
    {AT("vllm.v1.core.sched.scheduler", "Scheduler.schedule", ROLE_NONE), .on_leave = batch_of_vllm_v1},
    {AT("vllm.v1.worker.gpu_worker", "Worker.execute_model", ROLE_TURN), .on_enter = batch_of_vllm_v1},
    {AT("vllm.v1.worker.gpu_worker", "Worker.sample_tokens", ROLE_TAIL)},
    {AT("vllm.engine.llm_engine", "LLMEngine.step", ROLE_TURN)},
    {AT("vllm.worker.worker_base", "LocalOrDistributedWorkerBase.execute_model", ROLE_TURN),
     .on_enter = batch_of_vllm_v0},
    /* Only the driver is handed the batch. */
    {AT("vllm.worker.model_runner", "ModelRunner.execute_model", ROLE_NONE), .on_enter = batch_of_unknown_size},

    {AT("sglang.srt.managers.scheduler", "Scheduler.run_batch", ROLE_TURN), .on_enter = batch_of_sglang},
    {AT("sglang.srt.managers.scheduler", "Scheduler.process_batch_result", ROLE_TAIL)},
};
/* clang-format on */

const size_t entry_point_count = sizeof entry_points / sizeof *entry_points;

_Static_assert(sizeof entry_points / sizeof *entry_points < WATCH_CAPACITY, "--step-at adds one");
