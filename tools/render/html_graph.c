/* Who loaded what, as an SVG tree of the CUDA libraries, the faulty ones, and their ancestors. */
#include "knowledge/libraries.h"
#include "render/report.h"

/* In pixels, for a monospace font of 12. */
enum { ROW = 26, BOX = 20, GAP = 24, PADDING = 6, TENTHS_PER_LETTER = 73 };
enum { LONGEST_NAME = 26, LONGEST_VERSION = 14, DEEPEST = 32 };

struct node {
    const char *name, *version, *path, *parent_path;
    struct node *parent;
    LIST(struct node) children;
    bool is_shown, is_faulty, is_absent;
    int depth, row;
};

struct graph {
    LIST(struct node) nodes, placed;
    struct map by_path;
    int rows, depth, widths[DEEPEST + 1];
};

static struct node *add_node(struct graph *graph, const struct library *library)
{
    struct node *node = map_get(&graph->by_path, library->path);
    if (node)
        return node;
    node = NEW(struct node, base_name(library->name), version_or_stub(library), library->path,
               library->needed_by,
               .is_shown = is_cuda_library(library->name) || library->device_code.count);
    map_put(&graph->by_path, library->path, node);
    return PUSH(graph->nodes, node);
}

/* The faulty edge leads from the file that needed something to what it got. If another file had
 * loaded that already, it is drawn a second time. */
static void add_fault(struct graph *graph, const struct fault *fault)
{
    const char *requester = add_node(graph, fault->requester)->path;
    struct node *node =
        fault->found && !fault->provider_is_out_of_scope ? add_node(graph, fault->found) : NULL;
    if (!node)
        node = PUSH(graph->nodes, NEW(struct node, base_name(or_else(fault->name, fault->symbol)),
                                      .is_absent = true));
    else if (node->parent_path && !equal(node->parent_path, requester))
        node = PUSH(graph->nodes, NEW(struct node, node->name, .path = node->path));
    node->version = node->is_absent ? "not found" : version_or_stub(fault->found);
    node->parent_path = requester;
    node->is_faulty = node->is_shown = true;
}

static void add_faults(struct graph *graph, const struct finding *finding)
{
    struct map edges = {0};
    EACH (fault, finding->faults)
        if (map_add(&edges, format("%s\n%s", fault->requester->path, fault->name)))
            add_fault(graph, fault);
    struct node *culprit = map_get(&graph->by_path, finding->culprit);
    if (culprit && !finding->faults.count)
        culprit->is_faulty = culprit->is_shown = true;
}

/* A failed load's objects are in no list of libraries; its requests connect them. */
static void add_failed_loads(struct graph *graph, const struct process_group *group)
{
    EACH (request, group->requests) {
        const char *path = request->kind == REQUEST_DLOPEN && starts_with(request->name, "/")
                               ? or_else(request->path, request->name)
                               : request->path;
        if (path && request->kind <= REQUEST_NEEDED)
            add_node(graph, &(struct library){
                                .name = base_name(path), .path = path, .needed_by = request->by});
    }
}

static const char *clipped(const char *text, size_t longest)
{
    text = printable(text);
    return strlen(text) > longest ? shortened(text, longest - strlen("...")) : text;
}

static const char *version_label(const struct node *node)
{
    bool shows_version = node->version && (node->is_faulty || is_cuda_library(node->name));
    return shows_version ? format(" %s", clipped(node->version, LONGEST_VERSION)) : "";
}

static int left_of_column(const struct graph *graph, int depth)
{
    int left = 2;
    for (int i = 0; i < depth; i++)
        left += graph->widths[i] + GAP;
    return left;
}

/* Gives the node and its shown descendants a column and a row each. */
static void place(struct graph *graph, struct node *node, int depth)
{
    node->depth = depth;
    node->row = graph->rows;
    graph->depth = depth > graph->depth ? depth : graph->depth;
    size_t letters = strlen(clipped(node->name, LONGEST_NAME)) + strlen(version_label(node));
    int width = (int)letters * TENTHS_PER_LETTER / 10 + 2 * PADDING;
    graph->widths[depth] = width > graph->widths[depth] ? width : graph->widths[depth];
    PUSH(graph->placed, node);
    EACH (child, node->children)
        if (child->is_shown && depth < DEEPEST)
            place(graph, child, depth + 1);
    if (graph->rows == node->row) /* a leaf; any other node shares its first child's row */
        graph->rows++;
}

static void draw(FILE *out, const struct graph *graph, const struct node *node)
{
    int x = left_of_column(graph, node->depth), y = 2 + node->row * ROW;
    if (node->depth)
        fprintf(out, "<path%s d=\"M%d %dh%dV%dH%d\"/>", node->is_faulty ? " class=\"faulty\"" : "",
                x - GAP, 2 + node->parent->row * ROW + BOX / 2, GAP / 2, y + BOX / 2, x);
    const char *kind = is_cuda_library(node->name) ? "cuda" : "plain";
    fprintf(out, "<g class=\"%s%s\"><title>%s</title>", node->is_faulty ? "faulty" : kind,
            node->is_absent ? " absent" : "", html_text(or_else(node->path, node->name)));
    fprintf(out, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"4\"/>", x, y,
            graph->widths[node->depth], BOX);
    fprintf(out, "<text x=\"%d\" y=\"%d\">%s<tspan>%s</tspan></text></g>\n", x + PADDING, y + 14,
            html_text(clipped(node->name, LONGEST_NAME)), html_text(version_label(node)));
}

void write_html_graph(FILE *out, const struct report *report, const struct process_group *group)
{
    struct graph graph = {0};
    const char *program = or_else(group->program, "program");
    struct node *root =
        add_node(&graph, &(struct library){.name = base_name(program), .path = program});
    EACH (library, group->libraries)
        add_node(&graph, library);
    add_failed_loads(&graph, group);
    EACH (finding, report->findings)
        if (finding->group == group && finding->severity > SEVERITY_NOTE)
            add_faults(&graph, finding);
    EACH (node, graph.nodes) {
        struct node *parent = map_get(&graph.by_path, node->parent_path);
        if (node != root) {
            node->parent = parent && parent != node ? parent : root;
            PUSH(node->parent->children, node);
        }
    }
    EACH (node, graph.nodes) /* the ancestors of a shown node are shown too */
        for (struct node *above = node->is_shown ? node->parent : NULL; above && !above->is_shown;
             above = above->parent)
            above->is_shown = true;
    place(&graph, root, 0);
    int width = left_of_column(&graph, graph.depth + 1) - GAP + 2, height = graph.rows * ROW;
    fprintf(out,
            "<p class=\"dim\">Blue: a CUDA library. Red: the fault. Point at a box for its path."
            "</p><div class=\"wide\"><svg role=\"img\" aria-label=\"Who loaded what\" "
            "viewBox=\"0 0 %d %d\" style=\"width:100%%;min-width:%dpx;max-width:%dpx\">\n",
            width, height, width * 3 / 4, width);
    EACH (node, graph.placed)
        if (!node->is_faulty)
            draw(out, &graph, node);
    EACH (node, graph.placed) /* on top, where edges overlap */
        if (node->is_faulty)
            draw(out, &graph, node);
    fputs("</svg></div>\n", out);
}
