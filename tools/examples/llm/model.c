#include "model.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

h5ckpt_error *error;

static _Noreturn void fail(const char *what, const char *detail)
{
    fprintf(stderr, "llm: %s%s\n", what, detail);
    exit(1);
}

void check(h5ckpt_status status)
{
    if (status)
        fail(h5ckpt_error_message(error), "");
}

void *zeroed(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        fail("out of memory", "");
    return memory;
}

/* From the checkpoint, where `h5ckpt convert --attach` puts it; else from beside the file, as Hugging Face
 * has it. */
static json_t *read_config(const h5ckpt_file *file, const char *path)
{
    const char *text = h5ckpt_metadata(h5ckpt_file_node(file, 0), "config.json"), *slash = strrchr(path, '/');
    char inside[4096], beside[4096];
    snprintf(inside, sizeof inside, "%s/config.json", path);
    snprintf(beside, sizeof beside, "%.*sconfig.json", slash ? (int)(slash + 1 - path) : 0, path);
    json_t *config = text ? json_loads(text + (strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3), 0, NULL)
                          : json_load_file(inside, 0, NULL);
    if (!config && (text || !(config = json_load_file(beside, 0, NULL))))
        fail("there is no sound config.json in or beside ", path);
    return config;
}

static double setting(const json_t *config, const char *name)
{
    double value = json_number_value(json_object_get(config, name));
    if (value <= 0 || value > 1e9)
        fail("config.json has no good value for ", name);
    return value;
}

static void bind(h5ckpt_node *node, const char *name, const void **pointer, size_t rows, size_t columns)
{
    h5ckpt_bind_mapped(node, name, H5CKPT_BF16, pointer, columns ? 2 : 1, (uint64_t[]){rows, columns});
}

static void bind_layer(const struct model *model, struct layer *layer, h5ckpt_node *node)
{
    size_t width = model->width, kv_width = width / model->heads * model->kv_heads;
    bind(node, "input_layernorm.weight", &layer->input_norm, width, 0);
    bind(node, "self_attn.q_proj.weight", &layer->query, width, width);
    bind(node, "self_attn.k_proj.weight", &layer->key, kv_width, width);
    bind(node, "self_attn.v_proj.weight", &layer->value, kv_width, width);
    bind(node, "self_attn.o_proj.weight", &layer->output, width, width);
    bind(node, "post_attention_layernorm.weight", &layer->mlp_norm, width, 0);
    bind(node, "mlp.gate_proj.weight", &layer->gate, model->mlp_width, width);
    bind(node, "mlp.up_proj.weight", &layer->up, model->mlp_width, width);
    bind(node, "mlp.down_proj.weight", &layer->down, width, model->mlp_width);
}

void model_open(struct model *model, const char *path)
{
    h5ckpt_file *file;
    check(h5ckpt_open(path, NULL, &file, &error));
    json_t *config = read_config(file, path);
    *model = (struct model){(size_t)setting(config, "num_hidden_layers"),
                            (size_t)setting(config, "hidden_size"),
                            (size_t)setting(config, "intermediate_size"),
                            (size_t)setting(config, "num_attention_heads"),
                            (size_t)setting(config, "num_key_value_heads"),
                            (size_t)setting(config, "vocab_size"),
                            (float)setting(config, "rms_norm_eps"),
                            (float)setting(config, "rope_theta"),
                            .graph = h5ckpt_graph_new()};
    if (!model->kv_heads || model->heads < model->kv_heads || model->heads % model->kv_heads ||
        model->width % model->heads)
        fail("config.json has heads that do not divide the width", "");
    h5ckpt_node *root = h5ckpt_root(model->graph);
    model->layers = zeroed(model->n_layers, sizeof *model->layers);
    for (size_t i = 0; i < model->n_layers; i++)
        bind_layer(model, &model->layers[i], h5ckpt_at(root, "model/layers/%zu", i));
    bind(root, "model.embed_tokens.weight", &model->embedding, model->vocabulary, model->width);
    bind(root, "model.norm.weight", &model->norm, model->width, 0);
    if (h5ckpt_find_entry(h5ckpt_file_node(file, 0), "lm_head.weight"))
        bind(root, "lm_head.weight", &model->head, model->vocabulary, model->width);
    check(h5ckpt_restore(file, model->graph, NULL, &error));
    h5ckpt_close(file);
    json_decref(config);
}

void model_close(struct model *model)
{
    h5ckpt_graph_free(model->graph);
    free(model->layers);
}

float widen(const void *bf16, size_t i)
{
    return (union {
               uint32_t bits;
               float value;
           }){(uint32_t)((const uint16_t *)bf16)[i] << 16}
        .value;
}

void multiply(float *out, const void *matrix, const float *in, size_t rows, size_t columns)
{
    for (size_t row = 0; row < rows; row++) {
        out[row] = 0;
        for (size_t i = 0; i < columns; i++)
            out[row] += widen(matrix, row * columns + i) * in[i];
    }
}

void softmax(float *values, size_t count)
{
    float greatest = values[0], sum = 0;
    for (size_t i = 0; i < count; i++)
        greatest = fmaxf(greatest, values[i]);
    for (size_t i = 0; i < count; i++)
        sum += values[i] = expf(values[i] - greatest);
    for (size_t i = 0; i < count; i++)
        values[i] /= sum;
}

static void normalise(const struct model *model, float *out, const float *in, const void *weight)
{
    float squares = 0;
    for (size_t i = 0; i < model->width; i++)
        squares += in[i] * in[i];
    float scale = 1 / sqrtf(squares / (float)model->width + model->epsilon);
    for (size_t i = 0; i < model->width; i++)
        out[i] = in[i] * scale * widen(weight, i);
}

static void rotate(const struct model *model, float *vector, size_t heads, size_t position)
{
    size_t half = model->width / model->heads / 2;
    for (float *head = vector; head < vector + 2 * half * heads; head += 2 * half) {
        for (size_t i = 0; i < half; i++) {
            float angle = (float)position * powf(model->rope_theta, -(float)i / (float)half), first = head[i];
            head[i] = first * cosf(angle) - head[i + half] * sinf(angle);
            head[i + half] = first * sinf(angle) + head[i + half] * cosf(angle);
        }
    }
}

/* `cache` has a row for each position so far: its keys, then its values. */
static void attend(const struct model *model, float *out, const float *query, const float *cache,
                   size_t count)
{
    size_t size = model->width / model->heads, kv_width = size * model->kv_heads;
    float *scores = zeroed(count, sizeof *scores);
    for (size_t head = 0; head < model->heads; head++, query += size, out += size) {
        const float *keys = cache + head / (model->heads / model->kv_heads) * size;
        memset(scores, 0, count * sizeof *scores);
        for (size_t at = 0; at < count; at++) {
            for (size_t i = 0; i < size; i++)
                scores[at] += query[i] * keys[2 * at * kv_width + i] / sqrtf((float)size);
        }
        softmax(scores, count);
        memset(out, 0, size * sizeof *out);
        for (size_t at = 0; at < count; at++) {
            for (size_t i = 0; i < size; i++)
                out[i] += scores[at] * keys[(2 * at + 1) * kv_width + i];
        }
    }
    free(scores);
}

static void run_layer(const struct model *model, const struct layer *layer, float *states, size_t count)
{
    size_t width = model->width, wide = model->mlp_width, kv_width = width / model->heads * model->kv_heads;
    float *cache = zeroed(2 * count * kv_width + 2 * width + 2 * wide, sizeof *cache);
    float *in = cache + 2 * count * kv_width, *out = in + width, *gate = out + width, *up = gate + wide;
    for (size_t position = 0; position < count; position++) {
        float *state = states + position * width, *keys = cache + 2 * position * kv_width;
        normalise(model, in, state, layer->input_norm);
        multiply(out, layer->query, in, width, width);
        multiply(keys, layer->key, in, kv_width, width);
        multiply(keys + kv_width, layer->value, in, kv_width, width);
        rotate(model, out, model->heads, position);
        rotate(model, keys, model->kv_heads, position);
        attend(model, in, out, cache, position + 1);
        multiply(out, layer->output, in, width, width);
        for (size_t i = 0; i < width; i++)
            state[i] += out[i];
        normalise(model, in, state, layer->mlp_norm);
        multiply(gate, layer->gate, in, wide, width);
        multiply(up, layer->up, in, wide, width);
        for (size_t i = 0; i < wide; i++)
            gate[i] *= up[i] / (1 + expf(-gate[i]));
        multiply(out, layer->down, gate, width, wide);
        for (size_t i = 0; i < width; i++)
            state[i] += out[i];
    }
    free(cache);
}

float *model_run(const struct model *model, const size_t *tokens, size_t count)
{
    float *states = zeroed(count * model->width, sizeof *states);
    for (size_t i = 0; i < count * model->width; i++)
        states[i] = widen(model->embedding, tokens[i / model->width] * model->width + i % model->width);
    for (size_t i = 0; i < model->n_layers; i++)
        run_layer(model, &model->layers[i], states, count);
    for (float *state = states; state < states + count * model->width; state += model->width)
        normalise(model, state, state, model->norm);
    return states;
}
