#include "fleet/hub/posts.h"

#include <event2/event.h>
#include <string.h>

struct post {
    void (*run)(struct fleet *fleet, void *context);
    void *context;
};

struct posts {
    pthread_mutex_t lock;
    LIST(struct post) due;
    struct event *bell;
};

void fleet_post(struct fleet *fleet, void (*run)(struct fleet *fleet, void *context), void *context) {
    pthread_mutex_lock(&fleet->posts->lock);
    *LIST_APPEND(&fleet->posts->due) = (struct post){run, context};
    pthread_mutex_unlock(&fleet->posts->lock);
    event_active(fleet->posts->bell, 0, 0);
}

void posts_deliver(struct fleet *fleet) {
    pthread_mutex_lock(&fleet->posts->lock);
    __auto_type due = fleet->posts->due;
    memset(&fleet->posts->due, 0, sizeof due);
    pthread_mutex_unlock(&fleet->posts->lock);
    LIST_EACH (post, &due)
        post->run(fleet, post->context);
    free(due.items);
}

static void answer_bell(evutil_socket_t fd, short what, void *fleet) {
    (void)fd, (void)what;
    posts_deliver(fleet);
}

int posts_open(struct fleet *fleet, struct error *err) {
    (void)err;
    fleet->posts = must_calloc(1, sizeof *fleet->posts);
    *fleet->posts = (struct posts){PTHREAD_MUTEX_INITIALIZER,
                                   .bell = event_new(fleet->events, -1, 0, answer_bell, fleet)};
    return 0;
}

void posts_close(struct fleet *fleet) {
    event_free(fleet->posts->bell);
    free(fleet->posts->due.items);
    free(fleet->posts);
}
