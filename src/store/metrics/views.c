#include "store/query/views.h"

const struct view metrics_views[] = {
    /* clang-format off */
    {"metrics", "One series of the source metrics. A count has a total, and its other figures are NULL.",
     "SELECT e.process, n.text AS name, s.text AS series, samples, "
     "CASE WHEN NOT suffix(n.text, '_count') THEN mean END AS mean, "
     "CASE WHEN NOT suffix(n.text, '_count') THEN min END AS min, "
     "CASE WHEN NOT suffix(n.text, '_count') THEN max END AS max, "
     "CASE WHEN suffix(n.text, '_count') THEN sum END AS total"
     " FROM counter_summary e" NAME CATEGORY TEXT_OF("names", "s", "series_id") " WHERE c.text = 'metrics'"},
    /* clang-format on */
    {0},
};
