// Makes a compute pipeline from each NAME.ENTRY.spv file given, on the first Vulkan device, and runs none.
// wgpu cannot do this on a driver that only pretends to have a chip.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

// As in src/backend/gpu/.
enum { MOST_BUFFERS = 8, PARAMS_BYTES = 128 };

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))
#define INFO(Type, TYPE, ...) &(Vk##Type##CreateInfo){.sType = VK_STRUCTURE_TYPE_##TYPE##_CREATE_INFO, __VA_ARGS__}

static VkDevice open_device(void) {
    VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_2};
    VkInstance instance;
    REQUIRE(!vkCreateInstance(INFO(Instance, INSTANCE, .pApplicationInfo = &application), NULL, &instance));
    VkPhysicalDevice chip;
    uint32_t count = 1;
    REQUIRE(vkEnumeratePhysicalDevices(instance, &count, &chip) >= 0 && count == 1);
    // wgpu asks for checked buffers too, and they change the code.
    VkPhysicalDeviceFeatures features = {.robustBufferAccess = VK_TRUE};
    VkDeviceQueueCreateInfo *queue = INFO(DeviceQueue, DEVICE_QUEUE, .queueCount = 1, .pQueuePriorities = &(float){1});
    VkDeviceCreateInfo *wanted =
        INFO(Device, DEVICE, .queueCreateInfoCount = 1, .pQueueCreateInfos = queue, .pEnabledFeatures = &features);
    VkDevice device;
    REQUIRE(!vkCreateDevice(chip, wanted, NULL, &device));
    return device;
}

static VkPipelineLayout make_layout(VkDevice device) {
    VkDescriptorSetLayoutBinding buffers[MOST_BUFFERS];
    for (uint32_t slot = 0; slot < MOST_BUFFERS; slot++) {
        buffers[slot] =
            (VkDescriptorSetLayoutBinding){slot, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    }
    VkDescriptorSetLayoutCreateInfo *bindings =
        INFO(DescriptorSetLayout, DESCRIPTOR_SET_LAYOUT, .bindingCount = MOST_BUFFERS, .pBindings = buffers);
    VkDescriptorSetLayout set;
    REQUIRE(!vkCreateDescriptorSetLayout(device, bindings, NULL, &set));
    VkPushConstantRange params = {VK_SHADER_STAGE_COMPUTE_BIT, 0, PARAMS_BYTES};
    VkPipelineLayoutCreateInfo *wanted = INFO(PipelineLayout, PIPELINE_LAYOUT, .setLayoutCount = 1, .pSetLayouts = &set,
                                              .pushConstantRangeCount = 1, .pPushConstantRanges = &params);
    VkPipelineLayout layout;
    REQUIRE(!vkCreatePipelineLayout(device, wanted, NULL, &layout));
    return layout;
}

static void compile(VkDevice device, VkPipelineLayout layout, char *path) {
    static uint32_t words[1 << 20];
    FILE *file = fopen(path, "rb");
    REQUIRE(file);
    size_t bytes = fread(words, 1, sizeof words, file);
    REQUIRE(feof(file) && !fclose(file));
    VkShaderModule module;
    REQUIRE(!vkCreateShaderModule(device, INFO(ShaderModule, SHADER_MODULE, .codeSize = bytes, .pCode = words), NULL, &module));

    *strrchr(path, '.') = '\0';
    fprintf(stderr, "compiling %s\n", path);
    VkPipelineShaderStageCreateInfo *stage = INFO(PipelineShaderStage, PIPELINE_SHADER_STAGE, .module = module,
                                                  .stage = VK_SHADER_STAGE_COMPUTE_BIT, .pName = strrchr(path, '.') + 1);
    VkComputePipelineCreateInfo *wanted = INFO(ComputePipeline, COMPUTE_PIPELINE, .stage = *stage, .layout = layout);
    VkPipeline pipeline;
    REQUIRE(!vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, wanted, NULL, &pipeline));
}

int main(int count, char **paths) {
    VkDevice device = open_device();
    VkPipelineLayout layout = make_layout(device);
    for (int at = 1; at < count; at++) {
        compile(device, layout, paths[at]);
    }
}
