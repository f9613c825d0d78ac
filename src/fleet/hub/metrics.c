#include "base/text.h"
#include "fleet/fleet.h"

#include <string.h>

struct sample {
    char *label_value;
    double value;
};

struct family {
    const struct metric *metric;
    LIST(struct sample) samples;
};

struct metrics {
    pthread_mutex_t lock;
    LIST(struct family) families;
};

static struct family *find_family(struct metrics *metrics, const struct metric *metric) {
    LIST_EACH (family, &metrics->families)
        if (strcmp(family->metric->name, metric->name) == 0)
            return family;
    struct family *family = LIST_APPEND(&metrics->families);
    family->metric = metric;
    return family;
}

static struct sample *find_sample(struct family *family, const char *label_value) {
    LIST_EACH (sample, &family->samples)
        if (strcmp(sample->label_value, label_value) == 0)
            return sample;
    struct sample *sample = LIST_APPEND(&family->samples);
    sample->label_value = must_strdup(label_value);
    return sample;
}

static void change(struct metrics *metrics, const struct metric *metric, const char *label_value, bool adds,
                   double number) {
    pthread_mutex_lock(&metrics->lock);
    struct sample *sample = find_sample(find_family(metrics, metric), label_value ?: "");
    sample->value = adds ? sample->value + number : number;
    pthread_mutex_unlock(&metrics->lock);
}

void metric_add(struct fleet *fleet, const struct metric *metric, const char *label_value, double amount) {
    change(fleet->metrics, metric, label_value, true, amount);
}

void metric_set(struct fleet *fleet, const struct metric *metric, const char *label_value, double value) {
    change(fleet->metrics, metric, label_value, false, value);
}

void metrics_print(struct fleet *fleet, FILE *out) {
    pthread_mutex_lock(&fleet->metrics->lock);
    LIST_EACH (family, &fleet->metrics->families) {
        const struct metric *metric = family->metric;
        bool is_counter = text_ends_with(metric->name, "_total");
        fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help, metric->name,
                is_counter ? "counter" : "gauge");
        LIST_EACH (sample, &family->samples) {
            fputs(metric->name, out);
            if (metric->label)
                fprintf(out, "{%s=\"%s\"}", metric->label, sample->label_value);
            fprintf(out, " %.16g\n", sample->value);
        }
    }
    pthread_mutex_unlock(&fleet->metrics->lock);
}

int metrics_open(struct fleet *fleet, struct error *err) {
    (void)err;
    fleet->metrics = must_calloc(1, sizeof *fleet->metrics);
    pthread_mutex_init(&fleet->metrics->lock, NULL);
    return 0;
}

void metrics_close(struct fleet *fleet) {
    LIST_EACH (family, &fleet->metrics->families) {
        LIST_EACH (sample, &family->samples)
            free(sample->label_value);
        free(family->samples.items);
    }
    free(fleet->metrics->families.items);
    free(fleet->metrics);
}
