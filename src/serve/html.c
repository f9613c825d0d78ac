#include "serve/html.h"

#include "analyze/overview.h"
#include "serve/router.h"
#include "serve/web_page.h"

#include <string.h>

#define PLACE_OF_REPLIES "<!-- replies -->"
#define MAX_DETAILED 16

static void add_process(struct exported *exported, size_t process) {
    LIST_EACH (chosen, &exported->processes)
        if (*chosen == process)
            return;
    if (exported->processes.count < MAX_DETAILED)
        *LIST_APPEND(&exported->processes) = process;
}

/* Of many, first those that the report tells of. */
static int choose_processes(struct exported *exported, const struct entry *entry, struct process_range range,
                            struct error *err) {
    if (range.count > MAX_DETAILED) {
        AUTO(overview_free) struct overview overview = {0};
        if (overview_build_on(&overview, entry->profile, range, entry->cluster, err) < 0)
            return -1;
        if (entry->cluster->straggler)
            add_process(exported, entry->cluster->straggler - entry->cluster->ranks.items);
        for (size_t i = 0; i < overview.example_count; i++)
            add_process(exported, overview.examples[i].analysis.process_index);
    }
    for (size_t i = 0; i < range.count; i++)
        add_process(exported, range.first + i);
    return 0;
}

/* In JSON a < is always inside a string, where its escape means the same. Without it no text can end the
 * element. */
static void print_reply(FILE *out, const char *target, const struct exchange *exchange) {
    fputs("<script type=\"application/json\" data-target=\"", out);
    for (; *target; target++)
        fprintf(out, strchr("&\"", *target) ? "&#%d;" : "%c", *target);
    fprintf(out, "\" data-status=\"%d\">", exchange->status);
    for (size_t i = 0; i < exchange->reply_size; i++)
        if (exchange->reply[i] == '<')
            fputs_unlocked("\\u003c", out);
        else
            putc_unlocked(exchange->reply[i], out);
    fputs("</script>\n", out);
}

static int embed(FILE *out, struct library *library, struct desk *desks, const char *route,
                 struct error *err) {
    AUTO_FREE char *target = *route == '/'
                                 ? must_strdup(route)
                                 : must_format("/profiles/%s/%s", library_at(library, 0)->id, route);
    AUTO_FREE char *path = must_format(API_ROOT "%s", target);
    char *query = path;
    strsep(&query, "?");
    AUTO(exchange_close) struct exchange exchange;
    exchange_open(&exchange, library);
    if (exchange_take_query(&exchange, query) == 0 && router_find(&exchange, "GET", path) == 0)
        router_answer(&desks[exchange.service], &exchange);
    if (exchange.status == STATUS_FAILED) {
        json_auto_t *failure = json_loadb(exchange.reply, exchange.reply_size, 0, NULL);
        return error_set(err, "%s", json_string_value(json_object_get(failure, "error")));
    }
    print_reply(out, target, &exchange);
    return 0;
}

static int embed_all(FILE *out, struct library *library, struct exported *exported, struct error *err) {
    struct desk desks[SERVICE_COUNT] = {0};
    for (size_t service = 0; service < SERVICE_COUNT; service++)
        if (services[service]->list_exported)
            services[service]->list_exported(exported);
    int status = 0;
    LIST_EACH (target, &exported->targets) {
        status = status < 0 ? status : embed(out, library, desks, *target, err);
        free(*target);
    }
    for (size_t service = 0; service < SERVICE_COUNT; service++)
        desk_free(&desks[service]);
    free(exported->targets.items);
    return status;
}

int export_html(const struct export_job *job, FILE *out, struct error *err) {
    const char *scratch = job->scratch(err);
    if (!scratch)
        return -1;
    AUTO(library_close) struct library library;
    library_open(&library, scratch);
    library.only_borrows = true;
    const struct entry *entry = library_add(&library, job->profile, err);
    if (!entry)
        return -1;
    struct exported exported = {.profile = entry->profile};
    int status = choose_processes(&exported, entry, job->range, err);
    const char *place = strstr(web_page, PLACE_OF_REPLIES);
    fwrite(web_page, 1, place - web_page, out);
    status = status < 0 ? status : embed_all(out, &library, &exported, err);
    fputs(place + strlen(PLACE_OF_REPLIES), out);
    free(exported.processes.items);
    return status;
}
