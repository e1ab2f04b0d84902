#include "effect/model/blocks.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static const struct list *blocks_of(const struct model_decoder *decoder)
{
    return &((const struct blocks_decoder *)decoder)->blocks;
}

static struct block *refuse(struct model_decoder *decoder, const char *message)
{
    model_failure_set(&decoder->result, MODEL_ERROR, message);
    return NULL;
}

struct block *blocks_add(struct model_decoder *decoder, enum block_kind kind, int64_t index)
{
    if (blocks_of(decoder)->count == BLOCKS_MAX)
        return refuse(decoder, "the model's answer has too many parts");
    struct block *block = memory_allocate(sizeof *block);
    block->kind = kind;
    block->index = index;
    list_append(&((struct blocks_decoder *)decoder)->blocks, block);
    return block;
}

struct block *blocks_add_call(struct model_decoder *decoder, int64_t index, const char *id,
                              const char *name)
{
    struct blocks_decoder *own = (struct blocks_decoder *)decoder;
    if (!name || !name[0])
        return refuse(decoder, "the model made a tool call without a name");
    if (own->call_count == MODEL_CALLS_MAX)
        return refuse(decoder, "the model made too many tool calls at once");
    struct block *block = blocks_add(decoder, BLOCK_CALL, index);
    if (!block)
        return NULL;
    block->call = own->call_count++;
    decoder->has_calls = true;
    decoder->output(decoder->context,
                    &(struct model_output){MODEL_CALL, name, block->call, .call_id = id});
    return block;
}

struct block *blocks_find(const struct model_decoder *decoder, enum block_kind kind, int64_t index)
{
    for (size_t position = blocks_of(decoder)->count; position-- > 0;) {
        struct block *block = blocks_of(decoder)->items[position];
        if (block->kind == kind && block->index == index)
            return block;
    }
    return NULL;
}

/* Clients get all of an answer's reasoning as one message, with a paragraph for each block. */
static void report_reasoning(struct model_decoder *decoder, const struct block *block,
                             const char *text)
{
    struct blocks_decoder *own = (struct blocks_decoder *)decoder;
    if (own->has_reasoning && !block->bytes)
        model_decoder_report(decoder, MODEL_REASONING, "\n\n");
    own->has_reasoning = true;
    model_decoder_report(decoder, MODEL_REASONING, text);
}

void blocks_append(struct model_decoder *decoder, struct block *block, const char *text)
{
    if (!block || !text || !text[0])
        return;
    if (block->kind == BLOCK_TEXT)
        model_decoder_report(decoder, MODEL_TEXT, text);
    else if (block->kind == BLOCK_REASONING)
        report_reasoning(decoder, block, text);
    else
        decoder->output(decoder->context,
                        &(struct model_output){MODEL_CALL_ARGUMENTS, text, .call = block->call});
    block->bytes += strlen(text);
    if (block->kind != BLOCK_TEXT)
        buffer_append_string(&block->text, text);
}

static cJSON *build_entry(const struct block *block)
{
    cJSON *entry = cJSON_CreateObject();
    if (block->kind == BLOCK_TEXT)
        json_set_integer(entry, "textBytes", (int64_t)block->bytes);
    if (block->kind == BLOCK_CALL)
        json_set_boolean(entry, "call", true);
    json_set_string(entry, "phase", block->phase);
    json_set_copy(entry, "sealed", block->sealed);
    return entry;
}

void blocks_report_layout(struct model_decoder *decoder, const char *api)
{
    cJSON *entries = cJSON_CreateArray();
    bool is_needed = false;
    LIST_EACH (const struct block, block, blocks_of(decoder)) {
        if (!block->sealed && (block->kind == BLOCK_REASONING || !block->bytes))
            continue;
        is_needed = is_needed || block->sealed || block->phase;
        json_append(entries, build_entry(block));
    }
    cJSON *data = cJSON_CreateObject();
    json_set_string(data, "api", api);
    json_set(data, "blocks", entries);
    if (is_needed)
        decoder->output(decoder->context, &(struct model_output){MODEL_ANSWER_DATA, .data = data});
    json_free(data);
}

bool blocks_calls_are_whole(const struct model_decoder *decoder)
{
    LIST_EACH (const struct block, block, blocks_of(decoder)) {
        if (block->kind != BLOCK_CALL)
            continue;
        struct error error;
        cJSON *arguments = json_parse_text(buffer_string(&block->text), &error);
        if (!arguments)
            return false;
        json_free(arguments);
    }
    return true;
}

bool blocks_close_calls(struct model_decoder *decoder)
{
    LIST_EACH (struct block, block, blocks_of(decoder))
        if (block->kind == BLOCK_CALL && !block->bytes)
            blocks_append(decoder, block, "{}");
    return true;
}

void blocks_free(struct model_decoder *decoder)
{
    LIST_EACH (struct block, block, blocks_of(decoder)) {
        buffer_free(&block->text);
        free(block->phase);
        json_free(block->sealed);
        free(block);
    }
    list_free(&((struct blocks_decoder *)decoder)->blocks);
}
