// ggml's product of floats and quantised weights, behind the interface that `../src/peer.rs` describes.

#include <stdio.h>
#include <stdlib.h>

#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "ggml-cpu.h"

struct job {
    size_t bits, m, n, k, copies, threads;
    const void *weights;
    const float *a;
};

struct product {
    struct ggml_context *weights, *work;
    ggml_backend_buffer_t weights_memory, work_memory;
    ggml_backend_t backend;
    struct ggml_cgraph *graph;
    struct ggml_tensor *c;
};

void peer_free(struct product *product) {
    ggml_backend_buffer_free(product->weights_memory);
    ggml_backend_buffer_free(product->work_memory);
    ggml_backend_free(product->backend);
    ggml_free(product->weights);
    ggml_free(product->work);
    free(product);
}

// Variant 0 keeps the weights as they are in the file. The others put them into one of the CPU's extra types of buffer, which
// reorder them, as llama.cpp does where it can.
static ggml_backend_buffer_type_t buffer_type(size_t variant) {
    ggml_backend_reg_t cpu = ggml_backend_cpu_reg();
    ggml_backend_dev_get_extra_bufts_t extras = ggml_backend_reg_get_proc_address(cpu, "ggml_backend_dev_get_extra_bufts");
    ggml_backend_buffer_type_t type = ggml_backend_cpu_buffer_type();
    for (size_t index = 0; index < variant && type; index++) {
        type = extras(ggml_backend_reg_dev_get(cpu, 0))[index];
    }
    return type;
}

static void log_warnings(enum ggml_log_level level, const char *text, void *unused) {
    if (level == GGML_LOG_LEVEL_WARN || level == GGML_LOG_LEVEL_ERROR) {
        fputs(text, stderr);
    }
}

struct product *peer_new(const struct job *job, size_t variant) {
    ggml_log_set(log_warnings, NULL);
    ggml_backend_buffer_type_t type = buffer_type(variant);
    if (!type) {
        return NULL;
    }
    size_t nodes = 2 * job->copies + 1;
    struct ggml_init_params room = {nodes * ggml_tensor_overhead() + ggml_graph_overhead_custom(nodes, false), NULL, true};
    struct product *product = calloc(1, sizeof *product);
    product->weights = ggml_init(room);
    product->work = ggml_init(room);
    product->backend = ggml_backend_cpu_init();
    ggml_backend_cpu_set_n_threads(product->backend, job->threads);

    product->graph = ggml_new_graph_custom(product->work, nodes, false);
    struct ggml_tensor *a = ggml_new_tensor_2d(product->work, GGML_TYPE_F32, job->k, job->m);
    enum ggml_type quantisation = job->bits == 8 ? GGML_TYPE_Q8_0 : GGML_TYPE_Q4_0;
    for (size_t copy = 0; copy < job->copies; copy++) {
        product->c = ggml_mul_mat(product->work, ggml_new_tensor_2d(product->weights, quantisation, job->k, job->n), a);
        ggml_build_forward_expand(product->graph, product->c);
    }
    product->weights_memory = ggml_backend_alloc_ctx_tensors_from_buft(product->weights, type);
    product->work_memory = ggml_backend_alloc_ctx_tensors(product->work, product->backend);
    if (!ggml_backend_supports_op(product->backend, product->c)) {
        peer_free(product);
        return NULL;
    }
    for (size_t copy = 0; copy < job->copies; copy++) {
        struct ggml_tensor *weights = ggml_graph_node(product->graph, copy)->src[0];
        ggml_backend_tensor_set(weights, job->weights, 0, ggml_nbytes(weights));
        // Every copy writes the same C, as ours do.
        ggml_graph_node(product->graph, copy)->data = product->c->data;
    }
    ggml_backend_tensor_set(a, job->a, 0, ggml_nbytes(a));
    return product;
}

void peer_run(struct product *product) {
    ggml_backend_graph_compute(product->backend, product->graph);
}

void peer_result(const struct product *product, float *c) {
    ggml_backend_tensor_get(product->c, c, 0, ggml_nbytes(product->c));
}
