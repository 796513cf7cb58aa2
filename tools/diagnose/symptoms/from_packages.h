/* The symptoms in the installed packages. */
#pragma once

#include "diagnose/symptoms/group_symptoms.h"

/* Files that are gone, altered, or listed by two packages. */
void add_package_files(struct group_symptoms *found);
void add_cpu_builds(struct group_symptoms *found);
/* Adds each conflict between packages, and notes it in the symptoms that it accounts for. */
void add_conflicts(struct group_symptoms *found);
