#include "query/symptoms.h"

#include "knowledge/libraries.h"
#include "query/driver_errors.h"
#include "query/ffmpeg.h"

bool same_subject(const struct symptom *first, const struct symptom *other)
{
    if (first->subject || other->subject || !first->fault || !other->fault)
        return equal(first->subject, other->subject);
    return equal(first->fault->requester->path, other->fault->requester->path);
}

bool same_component(const char *left, const char *right)
{
    if (is_cuda_library(left))
        return cuda_library_named(left) == cuda_library_named(right) ||
               (comes_with_driver(left) && comes_with_driver(right));
    return left && equal(base_name(left), base_name(right));
}

bool both_miss_cuda(const struct symptom *first, const struct symptom *other)
{
    return (first->kind & other->kind & SYMPTOM_NOT_FOUND) && is_cuda_library(first->subject) &&
           is_cuda_library(other->subject) &&
           comes_with_driver(first->subject) == comes_with_driver(other->subject);
}

bool lack_symbols_of_one_library(const struct fault *first, const struct fault *later)
{
    return later->kind == FAULT_NO_SYMBOL &&
           (first->kind == FAULT_NO_SYMBOL || first->kind == FAULT_NO_VERSION) &&
           first->request_index == later->request_index && first->is_lazy == later->is_lazy &&
           equal(first->name, later->name) && equal(first->requester->path, later->requester->path);
}

bool has_loaded_other_copy(const struct symptom *symptom)
{
    return symptom->kind == SYMPTOM_NOT_FOUND &&
           (loaded_library(symptom->group, library_stem(symptom->subject)) ||
            (symptom->fault && has_found_other_ffmpeg(symptom->group, symptom->fault)));
}

bool is_tied_to_error(const struct symptom *symptom)
{
    return symptom->evidence.error_match > MATCH_ORDER_ONLY || symptom->evidence.message;
}

const char *missing_name(const struct symptom *symptom)
{
    if (!symptom->fault)
        return is_cuda_tool(symptom->subject) ? base_name(symptom->subject) : symptom->symbol;
    return or_else(symptom->fault->symbol,
                   or_else(symptom->fault->version, base_name(symptom->subject)));
}

bool is_named_by_error(const struct symptom *symptom)
{
    if (symptom->evidence.error_match == MATCH_MAIN_LINE)
        return true;
    if (!symptom->fault || !is_tied_to_error(symptom))
        return false;
    /* One fault stands for all versions that a file lacks of a library; the loader may name any. */
    return line_with_word(symptom->quote, missing_name(symptom)) ||
           (contains(symptom->quote, symptom->subject) &&
            contains(symptom->quote, format("(required by %s)", symptom->fault->requester->path)));
}

bool is_message_of_package(const struct symptom *symptom, const char *package)
{
    return starts_with(normal_package_name(package),
                       normal_package_name(replace_all(symptom->message->source, " ", "")));
}
