#include "diagnose/symptoms/group_symptoms.h"

struct symptom *add_symptom(struct group_symptoms *found, struct symptom fields)
{
    fields.group = found->group;
    fields.machine = found->group->machine;
    if (!fields.subject && !fields.fault && fields.file)
        fields.subject = fields.file->name;
    fields.evidence.by_itself = impact_by_kind(&found->outcome, &fields);
    return PUSH(found->list, arena_copy(&fields, sizeof fields));
}

struct symptom file_to_check(const struct group_symptoms *found, enum symptom_kind kind,
                             const struct library *file)
{
    return (struct symptom){kind, .file = file, .may_be_fine = true,
                            .copies = comes_with_driver(file->name) ? found->group->drivers
                                                                    : file->later_copies};
}
