#pragma once

/* The agent for the server's own host: a child, which is started again if it ends, and ends with the server.
 */

#include "fleet/fleet.h"

/* On the main thread. It starts once the loop runs. */
struct local_agent *local_agent_open(struct fleet *fleet, const char *server_url, struct error *err);
/* It takes NULL too. */
void local_agent_close(struct local_agent *agent);
