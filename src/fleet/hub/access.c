#include "base/log.h"
#include "fleet/fleet.h"
#include "fleet/hub/token_file.h"
#include "fleet/order.h"
#include "serve/gate.h"
#include "serve/stamp.h"

/* So that a scanner for leaked secrets can know one. */
#define TOKEN_PREFIX "gputap_"
/* Enough of the hash to name a token in a list or a log. */
#define ID_DIGITS 12
#define ID "substr(hash, 1, 12)"
#define IS_VALID "(expires IS NULL OR expires > unixepoch())"
#define DESCRIPTION \
    ID " AS id, role, name, " SQL_TIME("created") " AS created, " SQL_TIME("expires") " AS expires"

const char access_tables[] =
    "CREATE TABLE tokens (hash TEXT PRIMARY KEY, role TEXT NOT NULL, name TEXT NOT NULL,"
    " created INTEGER NOT NULL, expires INTEGER) WITHOUT ROWID;"
    "CREATE INDEX tokens_by_end ON tokens (expires);";

/* The tokens that the catalogue does not hold: {role, name} by hash. */
struct access {
    json_t *own, *of_file;
    struct stamp file_stamp;
};

enum role access_parse_role(const char *text) {
    for (enum role role = ROLE_VIEWER; role < ROLE_COUNT; role++)
        if (strcmp(text, role_name(role)) == 0)
            return role;
    return ROLE_UNSTATED;
}

static int make_secret(struct grant grant, struct secret *secret, struct error *err) {
    struct token bits;
    if (!instance_id_is_valid(grant.name))
        return error_set(err, "'%.60s' cannot be a token's name; " NAME_RULE, grant.name);
    if (token_make(&bits, err) < 0)
        return -1;
    snprintf(secret->text, sizeof secret->text, TOKEN_PREFIX "%s", bits.text);
    return 0;
}

/* It takes over the rows, and gives their number. NULL is a failure before it. */
static int64_t audit_each(struct fleet *fleet, const struct caller *caller, const char *action, json_t *rows,
                          struct error *err) {
    json_auto_t *owned = rows;
    for (size_t i = 0; i < json_array_size(owned); i++)
        if (audit_write(fleet, caller, action, json_incref(json_array_get(owned, i)), err) < 0)
            return -1;
    return owned ? (int64_t)json_array_size(owned) : -1;
}

int access_issue_token(struct fleet *fleet, const struct caller *issuer, struct grant grant,
                       struct secret *secret_ret, struct error *err) {
    struct catalogue *catalogue = fleet->catalogue;
    if (make_secret(grant, secret_ret, err) < 0 || catalogue_begin(catalogue, err) < 0)
        return -1;
    json_t *rows = NULL;
    if (catalogue_run(catalogue, err, "DELETE FROM tokens WHERE expires <= unixepoch()", "") >= 0)
        rows = catalogue_rows(catalogue, err,
                              "INSERT INTO tokens VALUES (?, ?, ?, unixepoch(), unixepoch() + nullif(?, 0)) "
                              "RETURNING " DESCRIPTION,
                              "sssI", token_hash(secret_ret->text).text, role_name(grant.role), grant.name,
                              grant.lifetime_s);
    return catalogue_end(catalogue, audit_each(fleet, issuer, "token.create", rows, err), err);
}

json_t *access_list_tokens(struct fleet *fleet, struct error *err) {
    return catalogue_rows(
        fleet->catalogue, err,
        "SELECT " DESCRIPTION " FROM tokens WHERE " IS_VALID " ORDER BY role DESC, name, created", "");
}

int64_t access_revoke_tokens(struct fleet *fleet, const struct caller *revoker, const char *id,
                             const char *role, const char *name, struct error *err) {
    if (catalogue_begin(fleet->catalogue, err) < 0)
        return -1;
    json_t *rows = catalogue_rows(fleet->catalogue, err,
                                  "DELETE FROM tokens WHERE ifnull(" ID
                                  " = ?, 1) AND ifnull(role = ?, 1) AND ifnull(name = ?, 1) AND " IS_VALID
                                  " RETURNING " DESCRIPTION,
                                  "sss", id, role, name);
    int64_t count = audit_each(fleet, revoker, "token.revoke", rows, err);
    return catalogue_end(fleet->catalogue, count, err) < 0 ? -1 : count;
}

/* Each as {id, role, name}. */
static json_t *find_missing(json_t *tokens, const json_t *others) {
    json_t *missing = json_array(), *token;
    const char *hash;
    json_object_foreach(tokens, hash, token) {
        if (json_equal(token, json_object_get(others, hash)))
            continue;
        json_t *described = json_pack("{ss%}", "id", hash, (size_t)ID_DIGITS);
        json_object_update(described, token);
        json_array_append_new(missing, described);
    }
    return missing;
}

/* The lines that are right count even if it fails, and no others: a fault must not keep a removed token
 * alive. */
static int load_file(struct fleet *fleet, struct error *err) {
    struct access *access = fleet->access;
    json_auto_t *old = access->of_file;
    access->of_file = json_object();
    int status = token_file_read(fleet->options.tokens_file, access->of_file, err);
    struct error unlogged;
    if (!json_equal(old, access->of_file) && (old || status == 0) &&
        audit_write(fleet, NULL, "token.load",
                    json_pack("{so so so}", "file", json_text_or_null(fleet->options.tokens_file), "added",
                              find_missing(access->of_file, old), "removed",
                              find_missing(old, access->of_file)),
                    &unlogged) < 0)
        log_line("the tokens of %s are in use, but not in the audit log: %s", fleet->options.tokens_file,
                 unlogged.message);
    return status;
}

int access_identify(struct fleet *fleet, const char *token, struct caller *caller, struct error *err) {
    struct access *access = fleet->access;
    const char *file = fleet->options.tokens_file;
    if (file && stamp_renew(&access->file_stamp, file) && load_file(fleet, err) < 0)
        log_line("%s", err->message);
    /* The time of a search by hash tells nothing of a token. */
    struct digest hash = token_hash(token);
    const json_t *found =
        json_object_get(access->own, hash.text) ?: json_object_get(access->of_file, hash.text);
    json_auto_t *rows =
        found ? NULL
              : catalogue_rows(fleet->catalogue, err,
                               "SELECT role, name FROM tokens WHERE hash = ? AND " IS_VALID, "s", hash.text);
    if (!found && !rows)
        return -1;
    const char *role, *name;
    if (json_unpack((json_t *)found ?: json_array_get(rows, 0), "{ss ss}", "role", &role, "name", &name) ==
        0) {
        caller->role = access_parse_role(role) ?: ROLE_NONE;
        snprintf(caller->name, sizeof caller->name, "%s", name);
    }
    return 0;
}

int access_make_own_token(struct fleet *fleet, struct grant grant, struct secret *secret_ret,
                          struct error *err) {
    if (make_secret(grant, secret_ret, err) < 0)
        return -1;
    json_object_set_new(fleet->access->own, token_hash(secret_ret->text).text,
                        json_pack("{ss ss}", "role", role_name(grant.role), "name", grant.name));
    return 0;
}

int access_has_operator(struct fleet *fleet, struct error *err) {
    const char *hash;
    json_t *token;
    json_object_foreach(fleet->access->of_file, hash, token) {
        if (access_parse_role(json_string_value(json_object_get(token, "role"))) == ROLE_OPERATOR)
            return 1;
    }
    json_auto_t *rows = catalogue_rows(
        fleet->catalogue, err, "SELECT 1 FROM tokens WHERE role = 'operator' AND " IS_VALID " LIMIT 1", "");
    return rows ? (int)json_array_size(rows) : -1;
}

int access_open(struct fleet *fleet, struct error *err) {
    fleet->access = must_calloc(1, sizeof *fleet->access);
    fleet->access->own = json_object();
    if (!fleet->options.tokens_file)
        return 0;
    stamp_renew(&fleet->access->file_stamp, fleet->options.tokens_file);
    if (load_file(fleet, err) == 0)
        return 0;
    access_close(fleet);
    return -1;
}

void access_close(struct fleet *fleet) {
    json_decref(fleet->access->own);
    json_decref(fleet->access->of_file);
    free(fleet->access);
}
