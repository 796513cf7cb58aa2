/* Who loaded what, as an SVG tree of the CUDA libraries, the faulty ones, and their ancestors. */
#include "cuda/libraries.h"
#include "report/report.h"
#include "support/map.h"

enum { ROW = 26, BOX = 20, COLUMN = 262, WIDTH = 232, LONGEST_LABEL = 30, DEEPEST = 32 };

struct node {
    const char *name, *detail, *parent_path;
    struct node *parent;
    LIST(struct node) children;
    bool is_shown, is_faulty, is_absent;
    int depth, row;
};

struct graph {
    LIST(struct node) nodes, placed;
    struct map by_path;
    int rows, depth;
};

static struct node *add_node(struct graph *graph, const struct library *library)
{
    struct node *node = map_get(&graph->by_path, library->path);
    if (node)
        return node;
    node = NEW(struct node, library->name,
               format("%s %s", library->path, or_else(library->version, "")), library->needed_by,
               .is_shown = is_cuda_library(library->name) || library->device_code.count);
    map_put(&graph->by_path, library->path, node);
    return PUSH(graph->nodes, node);
}

static void add_faults(struct graph *graph, const struct stack *stack,
                       const struct finding *finding)
{
    EACH (fault, finding->faults) {
        add_node(graph, fault->requester);
        struct node *node =
            fault->found && !fault->provider_is_out_of_scope
                ? add_node(graph, fault->found)
                : PUSH(graph->nodes,
                       NEW(struct node, base_name(or_else(fault->name, fault->symbol)), "not found",
                           .is_absent = true));
        node->parent_path =
            node->parent_path && !node->is_absent && library_at(stack, fault->found->path)
                ? node->parent_path
                : fault->requester->path;
        node->is_faulty = node->is_shown = true;
    }
    struct node *culprit =
        finding->faults.count ? NULL : map_get(&graph->by_path, finding->culprit);
    if (culprit)
        culprit->is_faulty = culprit->is_shown = true;
}

/* A failed load's objects are in no list of libraries; its requests connect them. */
static void add_failed_loads(struct graph *graph, const struct stack *stack)
{
    EACH (request, stack->requests) {
        const char *path = request->kind == REQUEST_DLOPEN && starts_with(request->name, "/")
                               ? or_else(request->path, request->name)
                               : request->path;
        if (path && request->kind <= REQUEST_NEEDED && !map_get(&graph->by_path, path))
            add_node(
                graph,
                &(struct library){.name = base_name(path), .path = path, .needed_by = request->by})
                ->is_shown = false;
    }
}

static void place(struct graph *graph, struct node *node, int depth)
{
    node->depth = depth;
    node->row = graph->rows;
    graph->depth = depth > graph->depth ? depth : graph->depth;
    PUSH(graph->placed, node);
    EACH (child, node->children)
        if (child->is_shown && depth < DEEPEST)
            place(graph, child, depth + 1);
    graph->rows += graph->rows == node->row;
}

static void draw(FILE *out, const struct node *node)
{
    int x = 2 + node->depth * COLUMN, y = 2 + node->row * ROW;
    if (node->depth)
        fprintf(out, "<path%s d=\"M%d %dh%dV%dH%d\"/>", node->is_faulty ? " class=\"faulty\"" : "",
                x - COLUMN + WIDTH, 2 + node->parent->row * ROW + BOX / 2, (COLUMN - WIDTH) / 2,
                y + BOX / 2, x);
    const char *label = strlen(node->name) > LONGEST_LABEL
                            ? format("%.*s...", LONGEST_LABEL - 3, node->name)
                            : node->name;
    fprintf(out,
            "<g class=\"%s%s\"><title>%s</title><rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" "
            "rx=\"4\"/><text x=\"%d\" y=\"%d\">%s</text></g>\n",
            node->is_faulty               ? "faulty"
            : is_cuda_library(node->name) ? "cuda"
                                          : "",
            node->is_absent ? " absent" : "", html_text(node->detail), x, y, WIDTH, BOX, x + 6,
            y + 14, html_text(label));
}

void write_html_graph(FILE *out, const struct report *report, const struct stack *stack)
{
    struct graph graph = {0};
    const char *program = or_else(stack->program, "program");
    struct node *root =
        add_node(&graph, &(struct library){.name = base_name(program), .path = program});
    EACH (library, stack->libraries)
        add_node(&graph, library);
    add_failed_loads(&graph, stack);
    EACH (finding, report->findings)
        if (finding->stack == stack && finding->severity > SEVERITY_NOTE)
            add_faults(&graph, stack, finding);
    EACH (node, graph.nodes) {
        struct node *parent = map_get(&graph.by_path, node->parent_path);
        if (node != root) {
            node->parent = parent && parent != node ? parent : root;
            PUSH(node->parent->children, node);
        }
    }
    EACH (node, graph.nodes)
        for (struct node *above = node->is_shown ? node->parent : NULL; above && !above->is_shown;
             above = above->parent)
            above->is_shown = true;
    place(&graph, root, 0);
    int width = graph.depth * COLUMN + WIDTH + 4, height = graph.rows * ROW;
    fprintf(out,
            "<h2>Who loaded what</h2><div class=\"graph\"><svg role=\"img\" aria-label=\"Who "
            "loaded what\" viewBox=\"0 0 %d %d\" "
            "style=\"width:100%%;min-width:%dpx;max-width:%dpx\">\n",
            width, height, width * 3 / 4, width);
    EACH (node, graph.placed)
        draw(out, node);
    fputs("</svg></div>\n", out);
}
