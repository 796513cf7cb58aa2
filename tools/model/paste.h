/* What a pasted ticket shows, beyond the fields that it fills as a live machine does. It is read
 * from the text each time, and never stored. */
#pragma once

#include "base/text.h"
#include "knowledge/causes.h"
#include "knowledge/pasted_facts.h"

/* A finding in a report of cudatrace's own, which someone pasted. */
struct pasted_finding {
    enum cause cause;
    bool is_error;
    const char *summary, *fingerprint;
};

struct paste {
    const char *output;          /* the text without what a person wrote */
    const char *output_to_error; /* the same, up to the end of the last block that has an error */
    const char *prose;           /* the rest: what a person wrote */
    string_list sources;         /* what the facts were read from, such as "nvidia-smi" */
    /* The facts that only a person states, or that have several values: "driver", "GPU", "Python",
     * or a package's name. They may explain an error, and never raise an alarm by themselves. */
    string_list unconfirmed;
    LIST(struct pasted_finding) findings;

    const struct vendor_row *other_vendor;     /* the machine has that GPU, and none of NVIDIA's */
    const struct vendor_row *mentioned_vendor; /* a person names it, and nothing shows NVIDIA's */
    bool has_author;                           /* a person wrote some of it */
    bool has_complaint;                        /* that person says that the GPU is not used */
    bool is_linux;                             /* false if the text does not show the system */
    bool nvml_works; /* nvidia-smi, or a tool that asks it, got an answer */
    bool cuda_works; /* a program saw a GPU through CUDA */
    bool mentions_container;
    bool is_long; /* `output` has only the two ends of the text */
    bool lists_all_packages, lists_torch_packages;
    string_list files;                     /* the paths of CUDA libraries that exist */
    string_list cuda_stated, cudnn_stated; /* the releases that a person says are installed */
};
