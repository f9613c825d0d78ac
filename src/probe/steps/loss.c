#include "probe/steps/loss.h"

#include "probe/channel.h"
#include "probe/gpu/nvidia/peek.h"
#include "probe/steps/objects.h"
#include "probe/steps/records.h"

#include <math.h>

static const size_t scalar_sizes[SCALAR_TYPE_COUNT] = {4, 8, 2, 2};

/* The last that a scaler was given, and gave. They are held until the backward pass ends, and the GIL guards
 * them. */
static struct { py_object *plain, *scaled; } scaling;
static uint32_t last_ticket;

static double decode_half(uint16_t bits) {
    unsigned exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? (1024 + fraction) * 0x1p-25 * (1U << exponent)
                                 : fraction * 0x1p-24;
    return bits >> 15 ? -size : size;
}

static double decode(enum scalar_type type, uint64_t bits) {
    if (type == SCALAR_FLOAT16)
        return decode_half((uint16_t)bits);
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } value = {type == SCALAR_BFLOAT16 ? bits << 16 : bits};
    return type == SCALAR_FLOAT64 ? value.wide : value.narrow;
}

/* The tensor must live until peek_end. */
static void send_loss(py_object *tensor) {
    struct step_record record = {.event = STEP_LOSS_UNKNOWN};
    struct scalar_tensor scalar;
    if (tensor_find_scalar(tensor, &scalar)) {
        size_t size = scalar_sizes[scalar.type];
        /* The ticket carries the type, and the capture, which the copy may outlast. */
        uint64_t ticket = (uint64_t)channel_generation << 40 | (uint64_t)++last_ticket << 8 | scalar.type;
        uint64_t bits = 0;
        if (scalar.device < 0) {
            memcpy(&bits, (const void *)scalar.address, size);
            record = (struct step_record){.event = STEP_LOSS, .loss = decode(scalar.type, bits)};
        } else if (peek_begin(scalar.device, scalar.stream, scalar.address, size, ticket)) {
            record = (struct step_record){.event = STEP_LOSS_DUE, .subject = ticket};
        }
    }
    step_send(record);
}

static void send_arrival(uint64_t ticket, uint64_t bits) {
    step_send((struct step_record){
        .event = STEP_LOSS_ARRIVES, .subject = ticket, .loss = decode(ticket & UINT8_MAX, bits)});
}

bool loss_collect(void) {
    return peek_collect(send_arrival);
}

void loss_of_backward(const struct watch_call *call) {
    struct step_thread *thread = step_thread();
    if (thread->iteration_gives_loss)
        return;
    PY_OWNED *tensors = watch_variable(call, "tensors");
    PY_OWNED *gradients = watch_variable(call, "grad_tensors");
    py_object *loss = object_length(tensors) == 1 ? object_item(tensors, 0) : tensors;
    if (thread->has_scaled)
        loss = loss == scaling.scaled ? scaling.plain : NULL;
    else
        thread->took_unscaled_loss = true;
    send_loss(gradients == py._Py_NoneStruct ? loss : NULL);
}

static void hold_scaling(py_object *plain, py_object *scaled) {
    PY_OWNED *old_plain = scaling.plain;
    PY_OWNED *old_scaled = scaling.scaled;
    py.Py_IncRef(scaling.plain = plain);
    py.Py_IncRef(scaling.scaled = scaled);
}

void loss_note_scaling(const struct watch_call *call) {
    struct step_thread *thread = step_thread();
    if (thread->open[ROLE_BACKWARD])
        return;
    PY_OWNED *plain = watch_variable(call, "outputs") ?: watch_variable(call, "loss");
    /* A scaler that is off returns what it was given. */
    if (plain == call->result)
        return;
    thread->has_scaled = true;
    hold_scaling(plain, call->result);
}

/* Compiled code scales without a call. */
void loss_check_scaling(const struct watch_call *call) {
    PY_OWNED *scaler = watch_variable(call, "self");
    PY_OWNED *enabled = object_field(scaler, "_enabled");
    if (step_thread()->took_unscaled_loss && object_integer(enabled) != 0)
        send_loss(NULL);
}

void loss_of_result(const struct watch_call *call) {
    struct step_thread *thread = step_thread();
    if (!thread->iteration_gives_loss)
        send_loss(call->result);
}

/* It returns a dict of losses first. Only the last stage of a pipeline has any. */
void loss_of_megatron(const struct watch_call *call) {
    py_object *losses = object_item(call->result, 0);
    send_loss(py_is(losses, py.PyDict_Type) ? py.PyDict_GetItemString(losses, "lm loss") : NULL);
}

void loss_end_call(enum step_role role) {
    if (role != ROLE_BACKWARD && role != ROLE_OPTIMIZER && role != ROLE_ITERATION)
        return;
    peek_end();
    struct step_thread *thread = step_thread();
    if (thread->has_scaled)
        hold_scaling(NULL, NULL);
    if (role != ROLE_BACKWARD && !thread->open[ROLE_BACKWARD])
        thread->has_scaled = thread->took_unscaled_loss = false;
}

void loss_release(void) {
    peek_end_all();
    hold_scaling(NULL, NULL);
}
