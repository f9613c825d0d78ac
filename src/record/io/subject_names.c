#include "record/io/subject_names.h"

#include <sys/param.h>

struct subject_name subject_intern(struct spool_stream *stream, const struct subject *subject) {
    uint32_t name = *subject->text ? spool_intern_plain(stream, subject->text) : 0;
    return subject->is_peer ? (struct subject_name){.peer = name} : (struct subject_name){.file = name};
}

void subject_names_add(struct subject_names *names, struct spool_stream *stream,
                       const struct subject_record *record) {
    struct subject subject;
    subject_of_record(record, &subject);
    struct subject_name *current = TALLY_ROW(&names->by_fd, struct subject_name, record->fd);
    if (current->id)
        names->replaced[names->replaced_count++ % REPLACED_SUBJECTS] = *current;
    *current = subject_intern(stream, &subject);
    current->id = record->id;
}

struct subject_name subject_names_find(const struct subject_names *names, int fd, uint64_t id) {
    if (!id)
        return (struct subject_name){0};
    const struct subject_name *current = TALLY_FIND(&names->by_fd, struct subject_name, fd);
    if (current && current->id == id)
        return *current;
    for (size_t age = 1; age <= MIN(names->replaced_count, REPLACED_SUBJECTS); age++) {
        const struct subject_name *replaced =
            &names->replaced[(names->replaced_count - age) % REPLACED_SUBJECTS];
        if (replaced->id == id)
            return *replaced;
    }
    return (struct subject_name){0};
}
