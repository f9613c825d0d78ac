#include "record/iterations/choose.h"

#include <stdlib.h>
#include <sys/param.h>

/* A step that began before a source was on lacks some of its events. */
static size_t first_whole_step(const struct target *target, size_t skip) {
    if (target->is_starting && target->stage != TARGET_DONE)
        return target->steps.count;
    int64_t all_on_ns = 0;
    LIST_EACH (source, &target->info.sources)
        if (source->state == SOURCE_ON)
            all_on_ns = MAX(all_on_ns, source->start_ns);
    size_t first = MIN(skip, target->steps.count);
    while (first < target->steps.count && target->steps.items[first].start_ns < all_on_ns)
        first++;
    return first;
}

/* Ranks are attached to at different moments. Those in lockstep must still give the same iterations. */
static void take_steps_from(const struct target *target, int64_t common_start_ns, size_t count,
                            struct step_choice *choice) {
    const struct stretch *steps = target->steps.items;
    while (choice->first < target->steps.count &&
           steps[choice->first].start_ns / 2 + steps[choice->first].end_ns / 2 < common_start_ns)
        choice->first++;
    choice->count = MIN(count, target->steps.count - choice->first);
    if (choice->count)
        choice->stretch =
            (struct stretch){steps[choice->first].start_ns, steps[choice->first + choice->count - 1].end_ns};
}

struct step_choice *steps_choose(const struct roster *roster, const struct iteration_request *request) {
    struct step_choice *choices = must_calloc(roster->targets.count, sizeof *choices);
    const struct rendezvous *rendezvous = roster->settings->rendezvous;
    /* A fleet's start is the latest of each node's own, so it lies past what is skipped. */
    int64_t fleet_start_ns = rendezvous ? rendezvous->start_ns : 0, common_start_ns = 0;
    LIST_EACH (target, &roster->targets)
        pthread_mutex_lock(&(*target)->info_lock);
    for (size_t i = 0; i < roster->targets.count; i++) {
        const struct target *target = roster->targets.items[i];
        choices[i].takes_part = target->steps.count || target->expects_steps;
        choices[i].first = first_whole_step(target, fleet_start_ns ? 0 : request->skip);
        if (choices[i].first < target->steps.count)
            choices[i].whole_from_ns = target->steps.items[choices[i].first].start_ns;
        common_start_ns = MAX(common_start_ns, choices[i].whole_from_ns);
    }
    common_start_ns = fleet_start_ns ? fleet_start_ns : common_start_ns;
    for (size_t i = 0; i < roster->targets.count; i++) {
        const struct target *target = roster->targets.items[i];
        bool ended_before = target->program_ended && target->steps.count &&
                            target->steps.items[target->steps.count - 1].end_ns <= common_start_ns;
        take_steps_from(target, ended_before ? 0 : common_start_ns, request->count, &choices[i]);
    }
    LIST_EACH (target, &roster->targets)
        pthread_mutex_unlock(&(*target)->info_lock);
    return choices;
}
