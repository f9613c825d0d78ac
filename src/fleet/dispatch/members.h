#pragma once

/* A node's way through a capture. All but the route need the lock. */

#include "fleet/dispatch/state.h"

extern const char *const member_state_names[MEMBER_STATE_COUNT];
extern const struct metric node_failures_metric;

/* MEMBER_STATE_COUNT for any other text, or NULL. */
enum member_state member_state_named(const char *name);
/* How many of the capture's members have not yet come to that state. */
size_t members_before(const struct live_capture *capture, enum member_state state);
/* One that ends frees its node. */
void member_enter(struct member *member, enum member_state state);
/* Takes over the text. */
void member_fail(struct member *member, char *error);
/* Fails it if it has been silent, or stuck, for too long. */
void member_check_deadlines(struct member *member, int64_t now_ns);

/* What its agent is told. */
json_t *member_order(const struct member *member);
/* As the API shows them and the catalogue keeps them. */
json_t *members_json(const struct live_capture *capture);

int answer_progress(struct request *request, struct error *err);
