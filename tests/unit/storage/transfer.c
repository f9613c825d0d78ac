/* An agent's upload and a user's download, on their own: transfer send|fetch URL CAPTURE FOLDER */

#include "fleet/storage/transfer.h"
#include "fleet/link.h"

#include <string.h>

static bool tell(void *context, int64_t done_bytes, int64_t all_bytes) {
    (void)context;
    printf("sent %jd of %jd\n", done_bytes, all_bytes);
    return fflush(stdout) == 0;
}

int main(int argc, char **argv) {
    if (argc != 5)
        return 2;
    struct link_options options = {.server = argv[2]};
    AUTO(link_close) struct http_client client;
    struct error err;
    if (link_open(&options, &client, &err) == 0 && link_read_token(&options, &client, &err) == 0 &&
        (strcmp(argv[1], "send") == 0
             ? part_send(&client, argv[3], argv[4], (struct part_progress){tell, NULL}, &err)
             : profile_fetch(&client, argv[3], argv[4], &err)) == 0)
        return 0;
    fprintf(stderr, "%s\n", err.message);
    return 1;
}
