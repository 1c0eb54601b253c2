/* Taking paths apart. */
#include "base/path_text.h"

#include "base/path.h"

#include <string.h>
#include <strings.h>

bool vxm_is_separator(char letter)
{
    return letter && strchr(VXM_SEPARATORS, letter);
}

static const char *past_name(const char *at)
{
    at += strcspn(at, VXM_SEPARATORS);
    return at + (*at != '\0');
}

/* \\?\C:\ has the form of a server and a share, and \\?\UNC\ has those after it. */
size_t vxm_path_root_length(const char *path)
{
    if (VXM_HAS_DRIVES && (*path | 0x20) >= 'a' && (*path | 0x20) <= 'z' && path[1] == ':')
        return vxm_is_separator(path[2]) ? 3 : 2;
    if (VXM_HAS_DRIVES && vxm_is_separator(path[0]) && vxm_is_separator(path[1])) {
        const char *server = path + (strncasecmp(path + 2, "?\\UNC\\", 6) == 0 ? 8 : 2);
        return (size_t)(past_name(past_name(server)) - path);
    }
    return vxm_is_separator(*path);
}

const char *vxm_path_name(const char *path)
{
    const char *start = path + vxm_path_root_length(path), *name = path + strlen(path);
    while (name > start && !vxm_is_separator(name[-1]))
        name--;
    return name;
}

void vxm_path_trim(char *path)
{
    for (size_t length = strlen(path); length > vxm_path_root_length(path) && vxm_is_separator(path[length - 1]);)
        path[--length] = '\0';
}

char *vxm_path_colon(const char *path)
{
    return strchr(path + vxm_path_root_length(path), ':');
}

char *vxm_member_after(char *colon)
{
    for (char *letter = colon + 1; *letter; letter++)
        *letter = (char)(vxm_is_separator(*letter) ? '/' : *letter);
    return colon + 1;
}

const char *vxm_first_dot(const char *path)
{
    const char *name = vxm_path_name(path);
    name += *name == '.';
    return name + strcspn(name, ".");
}

bool vxm_same_name(const char *one, const char *other)
{
    char folded[2][VXM_PATH_SIZE] = {"", ""};
    if (strlen(one) != strlen(other) || strlen(one) >= VXM_PATH_SIZE)
        return strcmp(one, other) == 0;
    vxm_path_fold(memcpy(folded[0], one, strlen(one)));
    vxm_path_fold(memcpy(folded[1], other, strlen(other)));
    return strcmp(folded[0], folded[1]) == 0;
}

bool vxm_is_address(const char *path)
{
    return strncmp(path, "http://", 7) == 0 || strncmp(path, "https://", 8) == 0 || strncmp(path, "s3://", 5) == 0;
}
