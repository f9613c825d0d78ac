#include "fleet/hub/hub.h"

#include "fleet/hub/door.h"
#include "fleet/hub/local_agent.h"
#include "fleet/hub/posts.h"
#include "fleet/hub/state_folder.h"
#include "serve/router.h"
#include "serve/server.h"

/* All that was acknowledged is on disk, so work that takes longer may be cut off. */
#define SECONDS_TO_END 10

struct hub {
    struct hub_options options;
    struct fleet fleet;
    struct server server;
    const struct listener *listener;
    size_t open_parts;
    struct local_agent *local_agent;
    struct secret first_token;
};

static void announce(void *context) {
    const struct hub *hub = context;
    hub->options.announce(&hub->fleet.options, hub->listener,
                          *hub->first_token.text ? hub->first_token.text : NULL);
}

/* The certificate is for another name, so under TLS it gets a plain port of its own on loopback. */
static int add_local_agent(struct hub *hub, struct error *err) {
    const struct listener *door = hub->listener;
    if (door->tls || !door->is_loopback)
        door = server_listen(&hub->server, (struct address){.host = LOOPBACK}, err);
    hub->local_agent = door ? local_agent_open(&hub->fleet, door->origin, err) : NULL;
    return hub->local_agent ? 0 : -1;
}

static int begin(struct hub *hub, struct error *err) {
    struct fleet *fleet = &hub->fleet;
    hub->listener = server_listen(&hub->server, hub->options.address, err);
    if (!hub->listener || !(fleet->catalogue = catalogue_open(fleet->options.state, err)))
        return -1;
    for (; hub->open_parts < fleet_part_count; hub->open_parts++)
        if (fleet_parts[hub->open_parts].open && fleet_parts[hub->open_parts].open(fleet, err) < 0)
            return -1;
    if (hub->options.has_local_agent && add_local_agent(hub, err) < 0)
        return -1;
    /* Last, as it is lost if the server then fails to start. */
    int has_operator = access_has_operator(fleet, err);
    return has_operator
               ?: access_issue_token(fleet, NULL, (struct grant){ROLE_OPERATOR, .name = "first-operator"},
                                     &hub->first_token, err);
}

static void end(struct hub *hub) {
    local_agent_close(hub->local_agent);
    server_end(&hub->server);
    if (hub->open_parts == fleet_part_count)
        posts_deliver(&hub->fleet);
    library_close(hub->fleet.library);
    while (hub->open_parts--)
        if (fleet_parts[hub->open_parts].close)
            fleet_parts[hub->open_parts].close(&hub->fleet);
    catalogue_close(hub->fleet.catalogue);
    server_close(&hub->server);
}

/* The fleet's come first, so that they hide those of `gputap view`. The caller frees the list. */
static struct menu make_menu(void) {
    LIST(const struct service *) list = {0};
    for (size_t i = 0; i < fleet_part_count; i++)
        if (fleet_parts[i].service)
            *LIST_APPEND(&list) = fleet_parts[i].service;
    for (size_t i = 0; i < SERVICE_COUNT; i++)
        *LIST_APPEND(&list) = services[i];
    return (struct menu){list.items, list.count};
}

int hub_run(struct hub_options options, struct error *err) {
    AUTO_FREE char *state = state_folder_choose(&options.fleet, err);
    AUTO_CLOSE int lock_fd = state && state_folder_make(state, err) == 0 ? state_folder_lock(state, err) : -1;
    if (lock_fd < 0)
        return -1;
    struct library library;
    library_open(&library, options.scratch);
    struct hub hub = {options, .fleet = {options.fleet, .library = &library}};
    struct gate gate = door_gate(&hub.fleet);
    struct site site = {&gate, make_menu(), &library, &hub.fleet};
    int status = server_open(&hub.server, site, door_limits(), err);
    if (status == 0) {
        hub.fleet.events = hub.server.events;
        hub.fleet.crowd = hub.server.crowd;
        status = begin(&hub, err);
        if (status >= 0)
            server_run(&hub.server, announce, &hub, SECONDS_TO_END);
        end(&hub);
    }
    free((void *)site.menu.services);
    return status < 0 ? -1 : 0;
}
