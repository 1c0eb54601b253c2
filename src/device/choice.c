/* Ranking of devices, and the meaning of --device. */
#include "device/choice.h"

#include "device/cpu.h"
#include "device/opencl/opencl.h"
#include "device/self_test.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { WORD_AUTO, WORD_GPU, WORD_CPU, WORD_OPENCL, WORD_PREFER_GPU };
static const char *const words[] = {"auto", "gpu", "cpu", "opencl", "prefer-gpu", NULL};

static bool is_better(const vxm_device_info *a, const vxm_device_info *b)
{
    if (!a->refusal != !b->refusal)
        return !a->refusal;
    return a->class != b->class ? a->class < b->class : a->memory > b->memory;
}

void vxm_list_devices(const vxm_runtime *runtime, vxm_device_list *list)
{
    vxm_cpu_describe(runtime, &list->devices[0]);
    list->count = 1 + vxm_opencl_list(list->devices + 1, VXM_MAX_DEVICES - 1);
    for (int i = 1; i < list->count; i++) {
        for (int j = i; j > 0 && is_better(&list->devices[j], &list->devices[j - 1]); j--) {
            const vxm_device_info moved = list->devices[j];
            list->devices[j] = list->devices[j - 1];
            list->devices[j - 1] = moved;
        }
    }
    /* After ranking, so that a device keeps its number once it has been tested. */
    for (int i = 0; i < list->count; i++)
        vxm_recall_self_test(&list->devices[i]);
    list->advice = vxm_opencl_advice(list->devices, list->count);
}

bool vxm_device_word_weighs_jobs(const char *word)
{
    return vxm_find_name(word, words) == WORD_AUTO;
}

bool vxm_device_word_is_open(const char *word)
{
    return vxm_device_word_weighs_jobs(word) || vxm_find_name(word, words) == WORD_PREFER_GPU;
}

const char *vxm_device_objection(const vxm_device_info *device, const char *word)
{
    if (device->refusal)
        return device->refusal;
    return vxm_device_word_is_open(word) ? device->caveat : NULL;
}

static bool contains(const char *text, const char *word)
{
    while (*text && strncasecmp(text, word, strlen(word)) != 0)
        text++;
    return *text;
}

static bool answers_to(const vxm_device_info *device, int number, const char *word)
{
    switch (vxm_find_name(word, words)) {
    case WORD_AUTO:
    case WORD_PREFER_GPU:
        return device->class <= VXM_NATIVE_CPU;
    case WORD_GPU:
        return device->class <= VXM_INTEGRATED_GPU;
    case WORD_CPU:
        return device->class == VXM_NATIVE_CPU;
    case WORD_OPENCL:
        return device->class != VXM_NATIVE_CPU;
    default:
        /* Up to two digits are a number; more, such as 4090, are part of a name. */
        if (strlen(word) <= 2 && strspn(word, "0123456789") == strlen(word))
            return *word && strtol(word, NULL, 10) == number;
        return contains(device->name, word) || contains(device->vendor, word);
    }
}

void vxm_warn_of_devices_passed_over(vxm_runtime *runtime, const vxm_device_list *list, const char *word, int from,
                                     int chosen)
{
    for (int i = from; i < list->count; i++) {
        const vxm_device_info *device = &list->devices[i];
        const char *objection = vxm_device_objection(device, word);
        const bool better = i < chosen || (from == 0 && device->class < list->devices[chosen].class);
        if (objection && better && answers_to(device, i, word))
            VXM_WARN(runtime, "passing over %s: %s", device->name, objection);
    }
}

vxm_status vxm_choose_device(vxm_runtime *runtime, const vxm_device_list *list, const char *word, int from, int *number)
{
    const vxm_device_info *refused = NULL;
    for (int i = from; i < list->count; i++) {
        const vxm_device_info *device = &list->devices[i];
        if (!answers_to(device, i, word))
            continue;
        if (!vxm_device_objection(device, word)) {
            *number = i;
            return VXM_OK;
        }
        refused = refused ? refused : device;
    }
    if (refused)
        return VXM_FAIL(runtime, VXM_ERROR_DEVICE, "%s cannot be used: %s. Choose another with --device", refused->name,
                        vxm_device_objection(refused, word));
    const int known = vxm_find_name(word, words);
    if (known >= 0)
        return VXM_FAIL(runtime, VXM_ERROR_DEVICE, "no %s was found. %s, or use --device cpu",
                        known == WORD_GPU ? "GPU" : "OpenCL device",
                        *list->advice.text ? list->advice.text : "Install your card's OpenCL driver");
    return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                    "no device answers to '%s'. Use auto, prefer-gpu, gpu, cpu, opencl, or a number or name from "
                    "'voxmill devices'.%s",
                    word, vxm_suggestion(word, words).text);
}
