/* Hooks the functions that write to standard error. */
#pragma once

/* Does nothing the second time, or where the run is not ready. */
void start_copying_stderr(void);
