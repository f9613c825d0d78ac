#include "record/steps/ledger.h"

#include "store/json.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define MAX_WAITING_STEPS 1024
#define MAX_LOSSES 4096

static void add_span(struct ledger *ledger, struct span_row span, const char *name, const char *category) {
    span.name = spool_intern_plain(ledger->target->stream, name);
    span.category = spool_intern_plain(ledger->target->stream, category);
    spool_add_row(ledger->target->stream, TABLE_SPANS, &span);
}

/* A phase need not nest with the program's own ranges, so it is asynchronous. */
static void store_phases(struct ledger *ledger, struct waiting_step *waiting, struct phases *phases) {
    const struct found_step *step = &waiting->step;
    bool are_whole = phases->lost_until_ns <= step->start_ns;
    ledger->left_out += !are_whole;
    LIST_EACH (phase, &phases->done) {
        struct span_row span = {.start_ns = MAX(phase->start_ns, step->start_ns),
                                .end_ns = MIN(phase->end_ns, step->end_ns),
                                .kind = SPAN_ASYNC,
                                .correlation_id = phase->kind + 1,
                                .tid = step->tid};
        if (!are_whole || span.end_ns <= span.start_ns)
            continue;
        waiting->phase_ns[phase->kind] += span.end_ns - span.start_ns;
        add_span(ledger, span, step_phase_names[phase->kind], STEP_PHASE_CATEGORY);
    }
    phases_drop(phases, phases_count_until(phases, step->end_ns));
}

void ledger_add_step(struct ledger *ledger, const struct found_step *step, struct phases *phases) {
    if (step->start_ns < ledger->last_end_ns || step->end_ns <= step->start_ns) {
        ledger->left_out++;
        return;
    }
    ledger->last_end_ns = step->end_ns;
    if (target_keeps_step(ledger->target, step->start_ns)) {
        struct waiting_step *waiting = LIST_APPEND(&ledger->waiting);
        waiting->step = *step;
        if (phases)
            store_phases(ledger, waiting, phases);
    } else if (phases) {
        phases_drop(phases, phases_count_until(phases, step->end_ns));
    }
    ledger->target->events[SOURCE_ID_STEPS]++;
    if (!step->lacks_start || ledger->target->settings->runs_command)
        target_note_step(ledger->target, step->start_ns, step->end_ns);
}

static void drop_losses(struct ledger *ledger, size_t count) {
    if (!count)
        return;
    ledger->losses.count -= count;
    memmove(ledger->losses.items, ledger->losses.items + count,
            ledger->losses.count * sizeof *ledger->losses.items);
}

void ledger_add_loss(struct ledger *ledger, const struct step_record *record) {
    if (record->event == STEP_LOSS_ARRIVES) {
        LIST_EACH (loss, &ledger->losses) {
            if (loss->event == STEP_LOSS_DUE && loss->subject == record->subject) {
                loss->event = STEP_LOSS;
                loss->loss = record->loss;
            }
        }
        return;
    }
    if (ledger->losses.count == MAX_LOSSES) {
        drop_losses(ledger, MAX_LOSSES / 2);
        ledger->lost_until_ns = ledger->losses.items[0].time_ns;
    }
    *LIST_APPEND(&ledger->losses) = *record;
}

/* STEP_LOSS if the sum is whole, STEP_LOSS_DUE if it may yet be, and else STEP_LOSS_UNKNOWN. */
static enum step_event sum_losses(const struct ledger *ledger, const struct found_step *step,
                                  double *sum_ret) {
    size_t counts[STEP_EVENT_COUNT] = {0};
    *sum_ret = 0;
    LIST_EACH (loss, &ledger->losses) {
        if (loss->inner_tid != step->tid || loss->time_ns <= step->start_ns || loss->time_ns > step->end_ns)
            continue;
        counts[loss->event]++;
        *sum_ret += loss->loss;
    }
    if (counts[STEP_LOSS_UNKNOWN] || ledger->lost_until_ns > step->start_ns)
        return STEP_LOSS_UNKNOWN;
    return counts[STEP_LOSS_DUE] ? STEP_LOSS_DUE : counts[STEP_LOSS] ? STEP_LOSS : STEP_LOSS_UNKNOWN;
}

static void store_step(struct ledger *ledger, const struct waiting_step *waiting, const double *loss) {
    const struct found_step *step = &waiting->step;
    struct spool_stream *stream = ledger->target->stream;
    AUTO_FREE char *entry_point = must_strdup(spool_name_text(stream, step->entry_point));
    json_auto_t *args = json_pack("{so}", "entry_point", json_text_or_null(entry_point));
    if (step->kind)
        json_object_set_new(args, "kind", json_string(step_kind_names[step->kind]));
    if (loss)
        json_object_set_new(args, "loss", isfinite(*loss) ? json_real(*loss) : json_string(loss_word(*loss)));
    if (step->batch_size)
        json_object_set_new(args, "batch_size", json_integer(step->batch_size));
    if (step->lacks_start)
        json_object_set_new(args, "lacks_start", json_true());
    for (size_t i = 0; i < PHASE_COUNT; i++) {
        AUTO_FREE char *key = must_format("%s_ns", step_phase_names[i]);
        if (waiting->phase_ns[i])
            json_object_set_new(args, key, json_integer(waiting->phase_ns[i]));
    }
    AUTO_FREE char *text = json_dumps(args, JSON_COMPACT);
    struct span_row span = {.start_ns = step->start_ns,
                            .end_ns = step->end_ns,
                            .kind = SPAN_STEP,
                            .tid = step->tid,
                            .args = spool_add_args(stream, text, strlen(text))};
    AUTO_FREE char *name =
        step->kind ? must_format("%s step", step_kind_names[step->kind]) : must_strdup(entry_point);
    add_span(ledger, span, name, STEP_CATEGORY);
}

static void store_waiting(struct ledger *ledger, size_t most_left) {
    size_t stored = 0;
    for (; stored < ledger->waiting.count; stored++) {
        const struct waiting_step *waiting = &ledger->waiting.items[stored];
        double loss;
        enum step_event state = sum_losses(ledger, &waiting->step, &loss);
        if (state == STEP_LOSS_DUE && ledger->waiting.count - stored <= most_left)
            break;
        store_step(ledger, waiting, state == STEP_LOSS ? &loss : NULL);
        size_t used = 0;
        while (used < ledger->losses.count && ledger->losses.items[used].time_ns <= waiting->step.end_ns)
            used++;
        drop_losses(ledger, used);
    }
    if (!stored)
        return;
    ledger->waiting.count -= stored;
    memmove(ledger->waiting.items, ledger->waiting.items + stored,
            ledger->waiting.count * sizeof *ledger->waiting.items);
}

void ledger_flush(struct ledger *ledger) {
    store_waiting(ledger, MAX_WAITING_STEPS);
}

void ledger_close(struct ledger *ledger) {
    store_waiting(ledger, 0);
    free(ledger->waiting.items);
    free(ledger->losses.items);
}
