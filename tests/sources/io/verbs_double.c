/* Stands in for an RDMA card and its provider. The structs, the inline calls and libibverbs are the real
 * ones. */

#include <infiniband/verbs.h>
#include <stdlib.h>

#define PRIVATE_WORDS 256

static struct ibv_pd domain;
static struct ibv_qp queue_pair;
static struct ibv_cq completions;
static int sends, receives;

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **bad) {
    (void)qp, (void)request, (void)bad;
    return ++sends;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *request, struct ibv_recv_wr **bad) {
    (void)qp, (void)request, (void)bad;
    return ++receives;
}

static int poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *done) {
    (void)cq, (void)count, (void)done;
    return 0;
}

static void *refuse(void) {
    return NULL;
}

void open_double(void) {
    /* libibverbs keeps more of its own behind a device, and the provider's other functions in `priv`. */
    static struct ibv_device devices[2] = {{.dev_name = "uverbs0"}};
    static void *(*private_functions[PRIVATE_WORDS])(void);
    for (int i = 0; i < PRIVATE_WORDS; i++)
        private_functions[i] = refuse;
    struct verbs_context *opened = malloc(sizeof *opened);
    *opened = (struct verbs_context){
        .priv = (void *)private_functions,
        .context = {.device = devices,
                    .abi_compat = __VERBS_ABI_IS_EXTENDED,
                    .ops = {.post_send = post_send, .post_recv = post_recv, .poll_cq = poll_cq}}};
    domain.context = queue_pair.context = completions.context = &opened->context;
}

/* Returns how many sends there have been. */
int post(int count) {
    for (int i = 0; i < count; i++) {
        ibv_post_recv(&queue_pair, NULL, NULL);
        ibv_post_send(&queue_pair, NULL, NULL);
        ibv_poll_cq(&completions, 0, NULL);
    }
    return sends;
}

int fail_to_register(int bytes) {
    return !(ibv_reg_mr)(&domain, NULL, bytes, 0);
}

void *send_function(void) {
    return post_send;
}
