/* A GPU job that obeys commands, each NAME or NAME=VALUE: first its arguments, after which it prints "ready",
 * then each line of its input, after which it prints "done" and the card's state. */

#include "job.h"

#include <stdlib.h>
#include <string.h>

#define IS(name) (strcmp(command, name) == 0)

static struct card *card;
static void *profiler;
static uint64_t answer;

static void launch_lasting(int64_t duration_ns, const char *name) {
    launch(&(struct kernel){name, 8, 0, duration_ns}, 1);
}

/* The file holds names that each end in a NUL. CUPTI's records point to them, so they are kept. */
static void launch_named(const char *path) {
    FILE *file = fopen(path, "r");
    size_t capacity = 0;
    for (char *name = NULL; getdelim(&name, &capacity, '\0', file) > 0; name = NULL)
        launch_lasting(MICROSECOND_NS, name);
    fclose(file);
}

static bool obey_gpu_command(const char *command, const char *text, long number) {
    if (IS("launch"))
        launch(&scale_kernel, number);
    else if (IS("launch-through-driver"))
        launch_through_driver(number);
    else if (IS("launch-named"))
        launch_named(text);
    else if (IS("launch-lasting-ms"))
        launch_lasting(number * MILLISECOND_NS, "slow");
    else if (IS("launch-endless"))
        launch_lasting(ENDLESS, "endless");
    else if (IS("launch-from-crowd"))
        launch_from_crowd(number);
    else if (IS("begin-capture"))
        begin_capture();
    else if (IS("add-to-capture"))
        add_to_capture();
    else if (IS("end-capture"))
        end_capture();
    else if (IS("replay"))
        replay(number);
    else if (IS("move-memory"))
        answer = move_memory(number);
    else if (IS("sync"))
        CHECK(cudaStreamSynchronize() == 0);
    else
        return false;
    return true;
}

static bool obey_worker_command(const char *command, long number) {
    static const struct {
        const char *name;
        void (*round)(void);
    } kinds[] = {{"launchers", round_of_launches}, {"replayers", round_of_replays},
                 {"capturers", round_of_captures}, {"spawners", round_of_brief_threads},
                 {"forkers", round_of_forks},      {"loaders", round_of_module_loads}};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        if (IS(kinds[i].name)) {
            start_workers(kinds[i].round, number);
            return true;
        }
    }
    return false;
}

static void await_tracer(void) {
    while (!card->enabled_kinds)
        clock_sleep_ns(MILLISECOND_NS);
    CHECK(DRIVER(cuCtxSetCurrent)(NULL) == 0); /* the gate opens once all is on */
}

static bool obey_card_command(const char *command) {
    if (IS("load"))
        card = CARD;
    else if (IS("init"))
        CHECK((card = CARD) && DRIVER(cuInit)() == 0);
    else if (IS("await-tracer"))
        await_tracer();
    else if (IS("await-workers"))
        await_workers();
    else if (IS("hang-module-loads"))
        card->module_load_hangs = true;
    else if (IS("let-go"))
        card->endless_runs = card->module_load_hangs = false;
    else
        return false;
    return true;
}

static long call_profiler(const char *name) {
    return ((long (*)(void))dlsym(profiler, name))();
}

static void obey(char *word) {
    const char *command = strsep(&word, "="), *text = word ? word : "";
    long number = strtol(text, NULL, 10);
    if (IS("load-profiler"))
        CHECK((profiler = dlopen(text, RTLD_LAZY)));
    else if (IS("start-profiler"))
        CHECK(call_profiler("profiler_start") == 0);
    else if (IS("stop-profiler"))
        answer = call_profiler("profiler_stop");
    else if (IS("scribble-over-records"))
        scribble_over_records(number);
    else if (IS("scribble-over-session"))
        scribble_over_session(number);
    else if (IS("exit"))
        exit((int)number);
    else if (IS("exec"))
        execl("/proc/self/exe", "successor", NULL);
    else
        CHECK(obey_gpu_command(command, text, number) || obey_worker_command(command, number) ||
              obey_card_command(command));
}

static void print_state(void) {
    static const struct card unloaded;
    const struct card *c = card ? card : &unloaded;
    printf("done {\"answer\": %lu, \"tracing\": %d, \"attached\": %d, \"subscribes\": %d, \"finalizes\": %d, "
           "\"records\": %ld, \"events\": %d, \"event_queries\": %d, \"context_holds\": %d, "
           "\"hung_calls\": %d}\n",
           answer, c->enabled_kinds != 0, c->tracer != NULL, c->subscribes, c->finalizes, c->records,
           c->events, c->event_queries, c->context_holds, c->hung_calls);
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int i = 1; i < argc; i++)
        obey(argv[i]);
    printf("ready %d\n", getpid());
    for (char line[4096]; fgets(line, sizeof line, stdin);) {
        for (char *rest, *word = strtok_r(line, " \n", &rest); word; word = strtok_r(NULL, " \n", &rest))
            obey(word);
        print_state();
    }
    return 0;
}
