/* `cudatrace triage` diagnoses many inputs. Children do that in batches, and send a row for each
 * input. So one that ends its child costs only its own row, and no memory piles up. */
#include "render/triage.h"
#include "base/child.h"
#include "base/pattern.h"
#include "base/threads.h"
#include "bundle/storage.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "collect/read_log.h"
#include "log/paste/paste.h"
#include "trace/store.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#define BATCH_SIZE 100UL
#define BATCH_BYTES (32L << 20)
#define MOST_CHILDREN 8UL
#define SECONDS_FOR_INPUT 60

static bool is_bundle(struct bytes content)
{
    return has_match(copy_start(content, 256), "^(\xEF\xBB\xBF)?\\s*\\{[^{]*\"" BUNDLE_FORMAT_KEY);
}

static struct snapshot *snapshot_of_input(const char *path)
{
    struct bytes content = map_file(path);
    if (!content.data)
        fail("cannot read %s: %s", path,
             errno == ENODEV ? "it is not a regular file" : strerror(errno));
    bool is_ours = looks_like_trace(content) || is_bundle(content),
         is_binary =
             has_match(copy_start(content, 8), "^(\x7F"
                                               "ELF|\x89PNG|\xFF\xD8\xFF|GIF8|%PDF|PK\x03\x04)");
    if (is_binary || !content.size)
        fail("cannot read %s: it is %s", path,
             is_binary ? "a picture, an archive or a program, and no text" : "empty");
    unmap_file(content);
    return is_ours ? snapshot_of_inputs(new_pipeline(PROOF_RESOLVED), STRING_LIST(path))
                   : snapshot_of_paste(read_log(path, NULL));
}

int triage_batch(char **paths)
{
    for (; *paths; paths++)
        dprintf(CHILD_MESSAGE_DESCRIPTOR, "%s",
                json_line(triage_row(*paths, report_on(snapshot_of_input(*paths))), JSON_COMPACT));
    return 0;
}

/* A trace's saved snapshot is read with it. Hidden files are left out, and links to directories. */
static void add_inputs(string_list *inputs, const char *path, bool was_named)
{
    if (is_directory(&this_machine, path) && access(path, R_OK | X_OK) == 0) {
        EACH (name, was_named || !link_target(&this_machine, path)
                        ? list_directory(&this_machine, path)
                        : (string_list){0})
            if (*name != '.')
                add_inputs(inputs, path_join(path, name), false);
    } else if (!ends_with(path, SNAPSHOT_SUFFIX) ||
               !path_exists(&this_machine,
                            copy_text(path, strlen(path) - strlen(SNAPSHOT_SUFFIX)))) {
        PUSH(*inputs, path);
    }
}

struct input_batch {
    string_list paths;
    struct child child;
};

static struct input_batch start_batch(string_list paths)
{
    string_list arguments = STRING_LIST(own_executable(), TRIAGE_FLAG);
    PUSH_ALL(arguments, paths);
    return (struct input_batch){
        paths, start_child(arguments, environment_without("LD_PRELOAD"), NULL, NULL)};
}

static const char *why_child_ended(const struct child_result *result)
{
    if (result->timed_out)
        return format("it was not read within the limit of %d seconds", SECONDS_FOR_INPUT);
    return or_else(LAST(all_captures(result->output, "(?m)^cudatrace: (?<error>.+)", "error")),
                   "cudatrace crashed on it; please report that");
}

/* Where the child ended early, its next input gets the error as its row, and a new child the rest.
 */
static void finish_batch(struct input_batch batch, json_t *rows)
{
    if (batch.child.pid <= 0)
        fail("cannot start a process: %s", strerror(errno));
    struct child_result result = finish_child(batch.child, SECONDS_FOR_INPUT);
    size_t done = 0;
    EACH (line, split(result.messages, "\n"))
        done += json_array_append_new(rows, json_loads(line, 0, NULL)) == 0;
    if (done < batch.paths.count)
        json_array_append_new(rows,
                              unreadable_row(batch.paths.items[done++], why_child_ended(&result)));
    if (done < batch.paths.count)
        finish_batch(
            start_batch((string_list){batch.paths.items + done, .count = batch.paths.count - done}),
            rows);
}

static string_list take_batch(string_list inputs, size_t *taken)
{
    string_list paths = {0};
    struct stat status;
    for (long bytes = 0; *taken < inputs.count && paths.count < BATCH_SIZE && bytes < BATCH_BYTES;)
        bytes += stat(PUSH(paths, inputs.items[(*taken)++]), &status) == 0 ? status.st_size : 0;
    return paths;
}

static json_t *rows_for(string_list inputs)
{
    json_t *rows = json_array();
    struct input_batch running[MOST_CHILDREN];
    size_t room = MIN(spare_processors() + 1, MOST_CHILDREN), started = 0, finished = 0;
    for (size_t taken = 0; taken < inputs.count || finished < started;) {
        if (taken < inputs.count && started - finished < room)
            running[started++ % MOST_CHILDREN] = start_batch(take_batch(inputs, &taken));
        else
            finish_batch(running[finished++ % MOST_CHILDREN], rows);
    }
    return rows;
}

int triage_command(const struct options *options)
{
    string_list inputs = {0};
    if (!options->operands.count)
        fail("triage takes files, or directories of them; for standard input, use cudatrace "
             "explain");
    if (options->format == FORMAT_HTML)
        fail("triage writes text, markdown or json, and no html");
    EACH (operand, options->operands)
        add_inputs(&inputs, operand, true);
    if (ANY(input, inputs, same_file(&this_machine, input, options->output)))
        fail("--output %s would overwrite an input", options->output);
    if (!inputs.count)
        fail("there is no file in %s", join_prose(options->operands));
    json_t *rows = rows_for(inputs);
    bool has_read_any = false;
    for (size_t i = 0; i < json_array_size(rows); i++)
        has_read_any |= !json_get_text(json_array_get(rows, i), "error");
    FILE *out = open_output(options, stdout);
    write_triage(out, rows, options->format);
    return close_output(options, out) && has_read_any ? 0 : 2;
}
