#include "fleet/dispatch/dispatch.h"
#include "fleet/fleet.h"
#include "fleet/hub/door.h"
#include "fleet/hub/posts.h"
#include "fleet/hub/routes.h"

const struct fleet_part fleet_parts[] = {
    {.open = metrics_open, .close = metrics_close},
    {.open = posts_open, .close = posts_close},
    {.tables = audit_tables},
    {.tables = access_tables, .open = access_open, .close = access_close},
    {.service = &kube_service, .open = kube_open, .close = kube_close},
    {.service = &hub_service, .open = door_open, .measure = door_measure},
    {&storage_service, storage_tables, storage_open, storage_close, storage_measure},
    {&dispatch_service, dispatch_tables, dispatch_open, dispatch_close, dispatch_measure},
    {.service = &text_report_service},
    {.open = storage_start, .close = storage_stop},
};

const size_t fleet_part_count = COUNT_OF(fleet_parts);
