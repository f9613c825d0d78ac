#include "fleet/hub/token_file.h"

#include "base/file.h"
#include "base/text.h"
#include "fleet/hub/access.h"
#include "fleet/order.h"

#include <fcntl.h>
#include <string.h>

#define MAX_FILE_BYTES (16 << 20)
#define HASH_PREFIX "sha256:"
#define SPACES " \t\r"
/* What RFC 6750 allows in a bearer token. */
#define TOKEN_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~+/="

struct digest token_hash(const char *token) {
    return digest_bytes(token, strlen(token));
}

/* What is wrong with it, or NULL. No word of the line is repeated, as any may be a token. */
static const char *take_line(char *line, json_t *tokens) {
    char *rest;
    const char *role = strtok_r(line, SPACES, &rest);
    if (!role || *role == '#')
        return NULL;
    const char *name = strtok_r(NULL, SPACES, &rest), *token = strtok_r(NULL, SPACES, &rest);
    if (!token || strtok_r(NULL, SPACES, &rest))
        return "does not have three words; write ROLE NAME TOKEN";
    if (!access_parse_role(role))
        return "does not begin with a role; write viewer, operator or agent";
    if (!instance_id_is_valid(name))
        return "has no name as its second word; " NAME_RULE;
    struct digest hash = token_hash(token);
    const char *key = hash.text;
    if (text_starts_with(token, HASH_PREFIX)) {
        key = token + strlen(HASH_PREFIX);
        if (!digest_is_valid(key))
            return "has no hash after " HASH_PREFIX "; write the 64 digits that sha256sum prints";
    } else if (strlen(token) < 20 || strlen(token) > 512 || token[strspn(token, TOKEN_CHARACTERS)]) {
        return "has no token of 20 to 512 letters, digits and -._~+/=; make one with `openssl rand -hex 16`";
    }
    if (json_object_get(tokens, key))
        return "repeats the token of an earlier line; give each its own";
    json_object_set_new(tokens, key, json_pack("{ss ss}", "role", role, "name", name));
    return NULL;
}

int token_file_read(const char *path, json_t *tokens, struct error *err) {
    AUTO_FREE char *text = file_read(AT_FDCWD, path, MAX_FILE_BYTES, NULL);
    if (!text)
        return error_set(err, "cannot read the tokens in %s: %s; check that path and who may read it", path,
                         strerror(errno));
    int status = 0, number = 1;
    for (char *rest = text, *line; (line = strsep(&rest, "\n")); number++) {
        const char *fault = take_line(line, tokens);
        if (fault && status == 0)
            status = error_set(err, "line %d of %s %s", number, path, fault);
    }
    return status;
}
