#include "analyze/cluster/cluster.h"
#include <stdlib.h>
#pragma GCC diagnostic ignored "-Wunused-parameter"
struct cluster *cluster_build(struct profile *profile, struct error *err) {
    return must_calloc(1, 1);
}
void cluster_free(struct cluster *cluster) {
    free(cluster);
}
