#include "record/steps/serving.h"

static void begin(struct serving *serving, const struct step_record *record) {
    serving->step = (struct found_step){
        .start_ns = record->time_ns, .tid = record->inner_tid, .entry_point = record->entry_point};
    serving->has_batch = serving->is_first_token = serving->in_tail = false;
}

/* In a turn the scheduler speaks first, and knows most. In `generate` the search speaks last. */
static void see_batch(struct serving *serving, const struct step_record *record) {
    static const enum step_kind kinds[] = {
        [BATCH_PREFILLS] = STEP_KIND_PREFILL,
        [BATCH_DECODES] = STEP_KIND_DECODE,
        [BATCH_PREFILLS | BATCH_DECODES] = STEP_KIND_MIXED,
    };
    if (serving->step.end_ns || (serving->in_turn && serving->has_batch))
        return;
    serving->has_batch = true;
    serving->step.batch_size = record->batch_size;
    serving->step.kind = kinds[record->batch_holds % COUNT_OF(kinds)];
}

static bool end_round(struct serving *serving, const struct step_record *record,
                      struct found_step *step_ret) {
    if (!serving->has_batch || serving->in_turn)
        return false;
    *step_ret = serving->step;
    step_ret->end_ns = record->time_ns;
    step_ret->entry_point = record->entry_point;
    /* A release of transformers that marks no round gives the whole request. */
    step_ret->kind = !serving->is_first_token     ? STEP_KIND_DECODE
                     : record->role == ROLE_TOKEN ? STEP_KIND_PREFILL
                                                  : STEP_KIND_MIXED;
    begin(serving, record);
    return step_ret->start_ns;
}

bool serving_take_turn(struct serving *serving, int64_t time_ns, struct found_step *step_ret) {
    if (!serving->step.end_ns || serving->step.end_ns > time_ns || serving->in_tail)
        return false;
    *step_ret = serving->step;
    serving->step = (struct found_step){0};
    serving->has_batch = false;
    return true;
}

static bool see_turn(struct serving *serving, const struct step_record *record, struct found_step *step_ret) {
    serving->in_turn = record->event == STEP_ENTER;
    if (!serving->in_turn) {
        if (record->event == STEP_LEAVE && serving->has_batch && serving->step.start_ns)
            serving->step.end_ns = record->time_ns;
        return false;
    }
    /* After an attach in the middle of an engine's turn, its worker's looks like the outermost. */
    bool was_cut = ++serving->turns == 2 && serving->step.entry_point != record->entry_point;
    bool has_step = serving_take_turn(serving, record->time_ns, step_ret) && !was_cut;
    begin(serving, record);
    return has_step;
}

bool serving_see(struct serving *serving, const struct step_record *record, struct found_step *step_ret) {
    if (record->role == ROLE_REQUEST)
        serving->in_request = record->event == STEP_ENTER;
    if (record->event == STEP_BATCH) {
        see_batch(serving, record);
    } else if (record->role == ROLE_TURN) {
        return see_turn(serving, record, step_ret);
    } else if (record->role == ROLE_TAIL && serving->step.end_ns) {
        serving->in_tail = record->event == STEP_ENTER;
        serving->step.end_ns = record->time_ns;
    } else if (record->role == ROLE_REQUEST && record->event == STEP_ENTER && !serving->in_turn) {
        begin(serving, record);
        serving->is_first_token = true;
    } else if (record->role != ROLE_TAIL && record->event == STEP_LEAVE) {
        return end_round(serving, record, step_ret);
    }
    return false;
}
