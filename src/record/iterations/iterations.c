#include "record/iterations/iterations.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/units.h"
#include "record/iterations/choose.h"
#include "record/iterations/cut.h"
#include "record/iterations/inferred.h"
#include "record/iterations/suggest.h"

#include <inttypes.h>
#include <sys/param.h>

/* The period is sought after this long, and then at each doubling. A layer looks like a step in too short a
 * stretch, so two searches must agree. */
#define FIRST_INFERENCE_NS (2 * SECOND_NS)
#define SUGGESTING_PROCESSES 8

static bool may_infer(const struct roster *roster) {
    bool any_gpu = false;
    LIST_EACH (target, &roster->targets) {
        if ((*target)->expects_steps)
            return false;
        any_gpu |= (*target)->traces_gpu;
    }
    return any_gpu && !roster->settings->step_at;
}

/* The capture so far, or NULL. */
static struct profile *open_recording(const struct iterations *iterations) {
    struct error ignored; /* a failed write ends the capture with its own warning */
    roster_save_manifest(iterations->roster, &ignored);
    return profile_open(iterations->profile_path, &ignored);
}

static bool has_enough_inferred_steps(struct iterations *iterations) {
    struct profile *profile = open_recording(iterations);
    const struct roster *roster = iterations->roster;
    int64_t fewest = INT64_MAX, events_per_step = 0;
    for (size_t i = 0; profile && i < roster->targets.count; i++) {
        struct inferred_steps found = {0};
        if (roster->targets.items[i]->traces_gpu &&
            inferred_steps_find(profile, i, &found, &(struct error){0}) == 0 && found.steps.count) {
            fewest = MIN(fewest, (int64_t)found.steps.count);
            events_per_step += found.events_per_step;
        }
        free(found.steps.items);
    }
    profile_close(profile);
    bool agrees =
        events_per_step && labs(events_per_step - iterations->events_per_step) <= events_per_step / 20;
    iterations->events_per_step = events_per_step;
    if (!agrees)
        return false;
    iterations->last_step_ns = clock_now_ns();
    /* One more, for the step that lining the ranks up can cost. */
    return fewest > iterations->request.skip + iterations->request.count;
}

static bool poll_inference(struct iterations *iterations, int64_t now_ns) {
    if (!iterations->gpu_since_ns) {
        iterations->gpu_since_ns = now_ns;
        iterations->next_inference_ns = now_ns + FIRST_INFERENCE_NS;
    }
    if (now_ns < iterations->next_inference_ns)
        return false;
    iterations->next_inference_ns =
        now_ns + MIN(now_ns - iterations->gpu_since_ns, iterations->request.timeout_ns / 2);
    return has_enough_inferred_steps(iterations);
}

bool iterations_poll(struct iterations *iterations, int64_t now_ns) {
    const struct roster *roster = iterations->roster;
    AUTO_FREE struct step_choice *choices = steps_choose(roster, &iterations->request);
    int64_t fewest = INT64_MAX, seen = 0;
    for (size_t i = 0; i < roster->targets.count; i++) {
        const struct target *target = roster->targets.items[i];
        if (!choices[i].takes_part || target->stage == TARGET_DONE)
            continue;
        fewest = MIN(fewest, (int64_t)choices[i].count);
        /* Only those that are waited for: one that runs on must not hide another's hang. */
        if ((int64_t)choices[i].count < iterations->request.count)
            seen += (int64_t)(choices[i].first + choices[i].count);
    }
    if (seen != iterations->seen || !iterations->last_step_ns)
        iterations->last_step_ns = now_ns;
    iterations->seen = seen;
    iterations->done = fewest == INT64_MAX ? 0 : fewest;
    if (iterations->done == iterations->request.count ||
        (may_infer(roster) && poll_inference(iterations, now_ns)))
        return true;
    iterations->timed_out = now_ns - iterations->last_step_ns > iterations->request.timeout_ns;
    return iterations->timed_out;
}

static void store_inferred_steps(const struct iterations *iterations) {
    struct profile *profile = open_recording(iterations);
    for (size_t i = 0; profile && i < iterations->roster->targets.count; i++) {
        struct inferred_steps found;
        if (inferred_steps_find(profile, i, &found, &(struct error){0}) == 0)
            inferred_steps_store(iterations->roster->targets.items[i], &found);
        free(found.steps.items);
    }
    profile_close(profile);
}

static void warn(const struct iterations *iterations, char *text) {
    *LIST_APPEND(&iterations->roster->manifest->warnings) = text;
}

static char *find_suggestions(const struct iterations *iterations) {
    struct profile *profile = open_recording(iterations);
    char *found = NULL;
    for (size_t i = 0; profile && !found && i < MIN(iterations->roster->targets.count, SUGGESTING_PROCESSES);
         i++)
        found = suggest_entry_points(profile, i);
    profile_close(profile);
    return found;
}

static char *describe_end(const struct iterations *iterations) {
    return iterations->timed_out ? must_format("for %s", units_duration(iterations->request.timeout_ns).text)
                                 : must_strdup("before the capture ended");
}

static void explain_no_step(const struct iterations *iterations) {
    AUTO_FREE char *end = describe_end(iterations);
    size_t most_seen = 0;
    LIST_EACH (target, &iterations->roster->targets)
        most_seen = MAX(most_seen, (*target)->steps.count);
    if (most_seen) {
        warn(iterations,
             must_format("no step came %s after the %zu that were skipped, so the profile keeps all that "
                         "was recorded; lower --skip, or raise --step-timeout",
                         end, most_seen));
        return;
    }
    AUTO_FREE char *found = find_suggestions(iterations);
    warn(iterations,
         must_format(
             "no step came %s, so the profile keeps all that was recorded. If a step takes longer, raise "
             "--step-timeout. Else name what one iteration calls, with --step-at%s%s",
             end, found ? "; these ran again and again: " : " MODULE:QUALNAME, nvtx:NAME or symbol:NAME",
             found ? found : ""));
}

static void explain_choices(const struct iterations *iterations, const struct step_choice *choices) {
    const struct iteration_request *request = &iterations->request;
    const struct target *const *targets = (const struct target *const *)iterations->roster->targets.items;
    size_t fewest = SIZE_MAX, earliest = SIZE_MAX;
    pid_t slowest = 0;
    for (size_t i = 0; i < iterations->roster->targets.count; i++) {
        if (choices[i].takes_part && choices[i].count < fewest) {
            fewest = choices[i].count;
            slowest = targets[i]->process.pid;
        }
        earliest = choices[i].count ? MIN(earliest, choices[i].first) : earliest;
    }
    AUTO_FREE char *end = describe_end(iterations);
    if (fewest < (size_t)request->count)
        warn(iterations, must_format("process %d ran %zu of the %" PRId64
                                     " steps, and no more came %s; the profile keeps "
                                     "what followed the last",
                                     slowest, fewest, request->count, end));
    /* In a job that was already running, the first step is any step. */
    if (iterations->runs_command && earliest > (size_t)request->skip)
        warn(iterations,
             must_format("%zu steps were skipped, not %" PRId64 ", because not every source was on by then",
                         earliest, request->skip));
}

/* A process with fewer steps than were asked for may be hung, so its end stays. */
static struct stretch window_of(const struct step_choice *choice, int64_t count) {
    return (struct stretch){choice->stretch.start_ns,
                            (int64_t)choice->count == count ? choice->stretch.end_ns : INT64_MAX};
}

void iterations_finish(struct iterations *iterations) {
    const struct roster *roster = iterations->roster;
    if (may_infer(roster))
        store_inferred_steps(iterations);
    AUTO_FREE struct step_choice *choices = steps_choose(roster, &iterations->request);
    struct stretch all = {INT64_MAX, 0};
    for (const struct step_choice *choice = choices; choice < choices + roster->targets.count; choice++) {
        if (choice->count)
            all.start_ns = MIN(all.start_ns, choice->stretch.start_ns);
        if (choice->takes_part)
            all.end_ns = MAX(all.end_ns, window_of(choice, iterations->request.count).end_ns);
    }
    if (all.start_ns == INT64_MAX) {
        explain_no_step(iterations);
        return;
    }
    explain_choices(iterations, choices);
    for (size_t i = 0; i < roster->targets.count; i++) {
        struct error err;
        struct stretch window = choices[i].count ? window_of(&choices[i], iterations->request.count) : all;
        if (target_cut(roster->targets.items[i], window, &err) < 0)
            warn(iterations,
                 must_format("the profile holds more than the steps that were asked for: %s", err.message));
    }
}
