#include "serve/router.h"

#include "serve/loan.h"

#include <stdarg.h>
#include <string.h>

const struct service *const services[] = {
    &library_service, &report_service,  &sql_service,   &upload_service, &timeline_service,
    &process_service, &cluster_service, &steps_service, &memory_service, &compare_service};

const char *route_method(const struct route *route) {
    return route->method ?: "GET";
}

char *route_pattern(const struct route *route) {
    return must_format(API_ROOT "%s%s", *route->path == '/' ? "" : "/profiles/{profile}/", route->path);
}

enum role route_needs(const struct route *route) {
    bool reads_profile = *route->path != '/' && strcmp(route_method(route), "GET") == 0;
    return route->needs ?: reads_profile ? ROLE_VIEWER : ROLE_OPERATOR;
}

bool route_is_hidden(struct menu menu, const struct route *route) {
    for (size_t service = 0; service < menu.count; service++)
        for (const struct route *other = menu.services[service]->routes; other->path; other++)
            if (strcmp(other->path, route->path) == 0 &&
                strcmp(route_method(other), route_method(route)) == 0)
                return other != route;
    return false;
}

/* With an exchange, it adds each {name} to the parameters. */
static bool matches(const char *pattern, const char *path, struct exchange *exchange) {
    while (*pattern && *path) {
        if (*pattern != '{') {
            if (*pattern++ != *path++)
                return false;
            continue;
        }
        size_t name_size = strcspn(++pattern, "}"), size = strcspn(path, "/");
        if (exchange) {
            AUTO_FREE char *name = must_format("%.*s", (int)name_size, pattern);
            exchange_add_parameter(exchange, name, path, size);
        }
        pattern += name_size + 1;
        path += size;
    }
    return !*pattern && !*path;
}

/* As router_find_subject, for one profile. */
static int hold_entry(struct exchange *exchange, const char *id, bool may_wait, const struct entry **entry) {
    *entry = *entry ?: library_find(exchange->library, id);
    if (!*entry && !exchange->library->shelf.fetch)
        return exchange_fail(exchange, STATUS_NOT_FOUND,
                             "there is no profile '%.40s'; " API_ROOT "/profiles lists those that are open",
                             id);
    if (!*entry && !may_wait)
        return 1;
    struct error err = {0};
    *entry = *entry ?: library_fetch(exchange->library, id, &err);
    if (!*entry)
        return exchange_fail(exchange, err.number == ENOENT ? STATUS_NOT_FOUND : STATUS_FAILED, "%s",
                             err.message);
    return 0;
}

int router_find_subject(struct exchange *exchange, bool may_wait) {
    if (*exchange->route->path == '/')
        return 0;
    const char *name = exchange->route->other_profile,
               *other = name ? exchange_parameter(exchange, name) : NULL;
    int status = hold_entry(exchange, exchange_parameter(exchange, "profile"), may_wait, &exchange->entry);
    if (status == 0 && other)
        status = hold_entry(exchange, other, may_wait, &exchange->other_entry);
    if (status != 0)
        return status;
    if (!strstr(exchange->route->path, "{process}"))
        return 0;
    const char *text = exchange_parameter(exchange, "process");
    size_t count = profile_manifest(exchange->entry->profile)->processes.count;
    exchange->process = strtoull(text, NULL, 10);
    if (!*text || text[strspn(text, "0123456789")] || exchange->process >= count)
        return exchange_fail(exchange, STATUS_NOT_FOUND,
                             "there is no process '%.40s'; the profile has %zu, counted from 0", text, count);
    return 0;
}

int router_find_route(struct exchange *exchange, const char *method, const char *path) {
    const char *other_method = NULL;
    for (size_t service = 0; service < exchange->menu.count; service++)
        for (const struct route *route = exchange->menu.services[service]->routes; route->path; route++) {
            AUTO_FREE char *pattern = route_pattern(route);
            if (!matches(pattern, path, NULL))
                continue;
            if (strcmp(route_method(route), method) != 0) {
                other_method = route_method(route);
                continue;
            }
            matches(pattern, path, exchange);
            exchange->service = service;
            exchange->route = route;
            return 0;
        }
    if (other_method)
        return exchange_fail(exchange, STATUS_BAD_METHOD, "%.200s does not take %s; use %s", path, method,
                             other_method);
    return exchange_fail(exchange, STATUS_NOT_FOUND,
                         "there is no route %.200s; " API_ROOT "/routes lists them", path);
}

int router_find(struct exchange *exchange, const char *method, const char *path) {
    return router_find_route(exchange, method, path) < 0 ? -1 : router_find_subject(exchange, true);
}

static void free_state(const struct desk *desk, void *state) {
    if (state && desk->service->free_state)
        desk->service->free_state(state);
    free(state);
}

static void clear_seat(const struct desk *desk, struct seat *seat) {
    free_state(desk, seat->state);
    loan_return(seat->profile);
    entry_release(seat->entry);
    *seat = (struct seat){0};
}

static int take_seat(struct desk *desk, const struct entry *entry, struct request *request,
                     struct error *err) {
    desk->service = request->exchange->menu.services[request->exchange->service];
    if (!entry) {
        request->state = desk->state = desk->state ?: must_calloc(1, desk->service->state_size);
        return 0;
    }
    struct seat *seat = desk->seats;
    if (seat->entry != entry) {
        struct seat older = desk->seats[1];
        desk->seats[1] = *seat;
        *seat = older;
    }
    if (seat->entry != entry) {
        clear_seat(desk, seat);
        struct profile *profile = loan_take(entry->profile, err);
        if (!profile)
            return -1;
        *seat = (struct seat){entry_hold(entry), profile, must_calloc(1, desk->service->state_size)};
    }
    request->profile = seat->profile;
    request->state = seat->state;
    request->axis = &entry->axis;
    request->cluster = entry->cluster;
    return 0;
}

static bool has_left(const void *exchange) {
    return exchange_is_cancelled(exchange);
}

static int run_route(struct request *request, struct error *err) {
    const struct route *route = request->exchange->route;
    if (!route->stops_with_client)
        return route->answer(request, err);
    profile_stop_when(request->profile, has_left, request->exchange);
    int status = route->answer(request, err);
    profile_stop_when(request->profile, NULL, NULL);
    return status < 0 && has_left(request->exchange)
               ? request_refuse(request, STATUS_BAD_REQUEST, err, CANCELLED)
               : status;
}

void router_answer(struct desk *desk, struct exchange *exchange) {
    struct request request = {.scratch = exchange->library->scratch,
                              .process = exchange->process,
                              .caller = exchange->caller,
                              .fleet = exchange->fleet,
                              .exchange = exchange};
    struct error err;
    if ((desk && take_seat(desk, exchange->entry, &request, &err) < 0) || run_route(&request, &err) < 0)
        exchange_fail_with(exchange, &err);
    exchange_end_reply(exchange);
}

void desk_tidy(struct desk *desk) {
    for (size_t i = 0; i < COUNT_OF(desk->seats); i++)
        if (desk->seats[i].entry && desk->seats[i].entry->is_dropped)
            clear_seat(desk, &desk->seats[i]);
}

void desk_free(struct desk *desk) {
    free_state(desk, desk->state);
    for (size_t i = 0; i < COUNT_OF(desk->seats); i++)
        clear_seat(desk, &desk->seats[i]);
}

void exported_add(struct exported *exported, const char *format, ...) {
    va_list args;
    va_start(args, format);
    if (vasprintf(LIST_APPEND(&exported->targets), format, args) < 0)
        abort();
    va_end(args);
}
