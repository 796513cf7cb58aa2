#include "diagnose/symptoms/from_loads.h"

#include "knowledge/libraries.h"
#include "log/symptoms.h"
#include "query/packages.h"

static enum symptom_kind kind_of(const struct fault *fault)
{
    static const enum symptom_kind kinds[] = {
        [FAULT_NOT_FOUND] = SYMPTOM_NOT_FOUND,   [FAULT_BAD_FILE] = SYMPTOM_BAD_FILE,
        [FAULT_NO_VERSION] = SYMPTOM_NO_VERSION, [FAULT_NO_SYMBOL] = SYMPTOM_NO_SYMBOL,
        [FAULT_REFUSED] = SYMPTOM_LOAD_ERROR,    [FAULT_NO_TOOL] = SYMPTOM_NO_TOOL,
        [FAULT_UNKNOWN] = SYMPTOM_LOAD_ERROR};
    return fault->name || fault->kind == FAULT_NO_SYMBOL ? kinds[fault->kind] : SYMPTOM_LOAD_ERROR;
}

/* Where the files do not show why a load failed, the loader's words are read as a log's are. */
static void read_loader_error(struct symptom *symptom)
{
    symptom_list messages = symptoms_in_log(symptom->request->error, NULL);
    const struct symptom *told = FIRST(messages);
    if (!told || !told->fault)
        return;
    if (told->kind == SYMPTOM_LOAD_ERROR) {
        symptom->suspects = told->suspects;
        symptom->summary = told->summary;
    } else if (!symptom->file || told->kind != SYMPTOM_NOT_FOUND) {
        struct fault *fault = arena_copy(told->fault, sizeof *fault);
        fault->request_index = symptom->fault->request_index;
        if (!fault->requester->path) {
            fault->is_direct = symptom->fault->is_direct &&
                               equal(told->subject, base_name(symptom->request->name));
            fault->requester = fault->is_direct
                                   ? symptom->fault->requester
                                   : NEW(struct library, base_name(symptom->request->name),
                                         .path = symptom->request->name);
        }
        *symptom = (struct symptom){told->kind,        symptom->impact,
                                    symptom->group,    symptom->machine,
                                    told->subject,     .files_not_inspected = true,
                                    .fault = fault,    .request = symptom->request,
                                    .path = told->path};
    }
}

/* The symptom of the same file in the same load, for another symbol of the same library. */
static struct symptom *twin_of(const struct process_group *group, const struct fault *fault,
                               symptom_list symptoms)
{
    for (size_t i = symptoms.count; fault->kind == FAULT_NO_SYMBOL && i--;) {
        struct symptom *other = symptoms.items[i];
        if (other->request != group->requests.items[fault->request_index])
            break;
        if ((other->kind & SYMPTOM_UNDEFINED) && equal(other->subject, fault->name) &&
            other->fault->is_lazy == fault->is_lazy &&
            equal(other->fault->requester->path, fault->requester->path))
            return other;
    }
    return NULL;
}

/* A wheel that a framework pins beats a copy elsewhere, unless the user meant that copy. */
static library_list copies_to_consider(const struct process_group *group, const struct fault *fault)
{
    if (fault->kind != FAULT_NOT_FOUND || !missing_requirement_for(group, fault->name))
        return fault->copies;
    library_list meant = {0};
    EACH (copy, fault->copies)
        if (copy->miss_reason)
            PUSH(meant, copy);
    return meant;
}

void add_failed_load(struct process_group *group, const struct fault *fault,
                     enum impact_level impact, symptom_list *symptoms, struct map *failed_files)
{
    struct symptom *symptom = twin_of(group, fault, *symptoms);
    if (symptom) {
        symptom->symbol_count += fault->symbol_count;
        symptom->impact = impact > symptom->impact ? impact : symptom->impact;
        return;
    }
    symptom = NEW(struct symptom, kind_of(fault), impact, group, group->machine, fault->name,
                  .file = fault->provider_is_out_of_scope ? NULL : fault->found);
    symptom->copies = copies_to_consider(group, fault);
    symptom->fault = fault;
    symptom->request = group->requests.items[fault->request_index];
    symptom->symbol_count = fault->symbol_count;
    /* In an environment, a plug-in may get such a symbol from whatever loads it. */
    symptom->may_be_fine = group->is_audit && fault->kind == FAULT_NO_SYMBOL && !fault->version &&
                           !is_cuda_library(fault->name);
    if (!symptom->may_be_fine || !framework_of_symptom(symptom))
        PUSH(*symptoms, symptom);
    if (impact && (symptom->kind & SYMPTOM_UNDEFINED) && symptom->file && !symptom->may_be_fine) {
        map_add(failed_files, symptom->file->path);
        map_add(failed_files, fault->requester->path);
    }
    if (fault->kind == FAULT_REFUSED && symptom->request->error)
        read_loader_error(symptom);
}
