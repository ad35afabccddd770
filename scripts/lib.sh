# What the checking scripts share. They run from the repository's root.

corescan=${CARGO_TARGET_DIR:-target}/debug/corescan
swiftshader=/usr/lib/chromium/vk_swiftshader_icd.json

step() { printf '\n== %s (at %d s)\n' "$*" "$SECONDS"; }

# Installs those of some Debian packages that are missing.
apt_install() {
    dpkg -s "$@" &>/dev/null && return
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# Runs the self-test under the Khronos layers, with one of their features: SYNCHRONIZATION_VALIDATION or
# GPU_ASSISTED. The layers never change the exit status, so their output is read.
self_test_with_validation() {
    [ -f /usr/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json ] || apt_install vulkan-validationlayers
    local output
    output=$(VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation VK_LOADER_DEBUG=layer WGPU_BACKEND=vulkan \
        VK_LAYER_ENABLES="VK_VALIDATION_FEATURE_ENABLE_$1_EXT" "$corescan" devices --self-test 2>&1) ||
        { tail -n 50 <<<"$output"; return 1; }
    grep -q 'Insert instance layer.*KHRONOS_validation' <<<"$output" || { echo "the layers did not load"; return 1; }
    # Rule 10684 is broken by naga's SPIR-V for any workgroup array, in every program that uses wgpu.
    if grep 'Validation Error' <<<"$output" | grep -v 10684 | cut -c 1-600 | grep -m 20 .; then return 1; fi
    grep 'cases agree' <<<"$output"
}
