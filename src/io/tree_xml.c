/* Reading XML into a tree, through expat and in pieces, so that only the wanted elements take memory. */
#include "base/text.h"
#include "io/tree.h"

#include <expat.h>
#include <string.h>

enum { PIECE_BYTES = 64 << 10, MOST_TEXT_BYTES = 4096 };

typedef struct parse {
    vxm_tree *tree;
    const vxm_xml_source *source;
    XML_Parser parser;
    vxm_status status;
    bool ended;
    vxm_branch *open;
    int64_t skipped; /* open elements that are not wanted */
    int length;
    char text[MOST_TEXT_BYTES]; /* the start of the open element's */
} parse;

static vxm_status add_named(parse *p, const char *name, vxm_branch **added)
{
    VXM_TRY(vxm_tree_keep(p->tree, name, (int64_t)strlen(name), &name));
    return vxm_tree_add(p->tree, p->open, name, added);
}

static vxm_status add_element(parse *p, const char *name, const char **attributes)
{
    VXM_TRY(add_named(p, name, &p->open));
    for (; *attributes; attributes += 2) {
        vxm_branch *attribute;
        VXM_TRY(add_named(p, attributes[0], &attribute));
        VXM_TRY(vxm_tree_keep(p->tree, attributes[1], (int64_t)strlen(attributes[1]), &attribute->text));
    }
    return VXM_OK;
}

static void XMLCALL start_element(void *state, const char *name, const char **attributes)
{
    parse *p = state;
    p->length = 0;
    if (p->status || p->skipped || (p->source->wants && !p->source->wants(name, p->open->depth + 1)))
        p->skipped++;
    else
        p->status = add_element(p, name, attributes);
}

static void XMLCALL end_element(void *state, const char *name)
{
    (void)name;
    parse *p = state;
    if (p->skipped) {
        p->skipped--;
    } else if (p->status == VXM_OK) {
        if (p->length)
            p->status = vxm_tree_keep(p->tree, p->text, p->length, &p->open->text);
        p->open = p->open->parent;
    }
    p->length = 0;
    p->ended = !p->skipped && p->open == &p->tree->root;
    if (p->ended)
        XML_StopParser(p->parser, XML_FALSE);
}

static void XMLCALL add_text(void *state, const char *text, int length)
{
    parse *p = state;
    for (int i = 0; i < length && !p->skipped && p->length < MOST_TEXT_BYTES; i++) {
        if (p->length || (unsigned char)text[i] > ' ')
            p->text[p->length++] = text[i];
    }
}

static void free_parser(void *parser)
{
    XML_ParserFree(parser);
}

vxm_status vxm_tree_read_xml(vxm_tree *tree, const vxm_xml_source *source)
{
    vxm_runtime *runtime = tree->owner->runtime;
    char *piece;
    VXM_TRY(vxm_check_stretch(tree->file, source->offset, source->bytes));
    VXM_NEW(tree->owner, piece, PIECE_BYTES);
    parse p = {tree, source, XML_ParserCreate(source->encoding), .open = &tree->root};
    if (!p.parser)
        return VXM_FAIL(runtime, VXM_ERROR_SPACE, "out of memory while opening %s", tree->file->path);
    VXM_TRY(vxm_defer(tree->owner, free_parser, p.parser));
    XML_SetUserData(p.parser, &p);
    XML_SetElementHandler(p.parser, start_element, end_element);
    XML_SetCharacterDataHandler(p.parser, add_text);
    for (int64_t at = 0; !p.ended; at += PIECE_BYTES) {
        const int64_t bytes = VXM_MIN(source->bytes - at, PIECE_BYTES);
        VXM_TRY(vxm_file_read(tree->file, source->offset + at, bytes, piece));
        const bool parsed = XML_Parse(p.parser, piece, (int)bytes, at + bytes == source->bytes) == XML_STATUS_OK;
        VXM_TRY(p.status);
        if (!parsed && !p.ended)
            return VXM_DAMAGED(
                tree->file,
                vxm_phrase_of("its XML does not parse (%s)", XML_ErrorString(XML_GetErrorCode(p.parser))).text);
    }
    return VXM_OK;
}
