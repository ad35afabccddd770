//! The shaders on graphics APIs that the tests cannot run.

use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};

use crate::backend::gpu::cooperative::Shape;
use crate::backend::gpu::lanes::{Format, Number, Route};
use crate::backend::gpu::shaders::{MOST_BUFFERS, Shader, Summary, Task};
use crate::geometry::metric::Norm;

/// Every file and entry point, with each type of lane and each route.
fn portable_shaders() -> Vec<Shader> {
    let tree = Format::for_tree;
    let screened = Format { route: Route::Screened, ..tree(Number::Float, Norm::Squared, 100) };
    let formats = [
        tree(Number::Float, Norm::Squared, 2),
        tree(Number::Fixed, Norm::Absolute, 3),
        tree(Number::Float, Norm::Largest, 64),
        tree(Number::Double, Norm::Squared, 5),
    ];
    let tasks = [
        Task::Count { takes_whole_nodes: true },
        Task::Weigh,
        Task::Link,
        Task::Border,
        Task::Nearest,
        Task::Span,
    ];
    let mut shaders = vec![
        Shader::seal(),
        Shader::deal(),
        Shader::flatten(),
        Shader::encode(),
        Shader::walk(screened, Task::Survey),
    ];
    shaders.extend(["count", "scan", "scatter"].map(Shader::radix));
    shaders.extend(["link", "offer"].map(Shader::waiting));
    shaders.extend([false, true].map(|is_triangular| Shader::screen(is_triangular, None)));
    shaders.extend(tasks.map(|task| Shader::walk(screened, task)));
    for format in formats {
        shaders.extend(tasks.map(|task| Shader::walk(format, task)));
        shaders.extend(
            [Summary::Box, Summary::Component, Summary::LowestCluster, Summary::Members]
                .map(|kind| Shader::summarise(format, kind)),
        );
    }
    for format in &formats[..2] {
        shaders.extend(["write_keys", "find_crowds"].map(|entry| Shader::curve(*format, entry)));
        shaders.extend([Shader::gather(*format), Shader::matrix(*format)]);
        let tiled = Format { dims: 10, ..*format };
        shaders.extend(["choose", "write_keys"].map(|entry| Shader::splits(tiled, entry)));
    }
    shaders
}

/// Checks that a shader fits its limits, and translates it to SPIR-V and MSL.
fn translate(
    shader: &Shader,
    capabilities: Capabilities,
    workgroup_bytes: u32,
) -> (naga::Module, ModuleInfo) {
    let (source, bindings) = shader.assemble();
    let module = naga::front::wgsl::parse_str(&source)
        .unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module);
    let info = info.unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
    let shared =
        module.global_variables.iter().filter(|global| global.1.space == naga::AddressSpace::WorkGroup);
    let bytes: u32 = shared.map(|global| module.types[global.1.ty].inner.size(module.to_ctx())).sum();
    assert!(bytes <= workgroup_bytes && bindings.len() <= MOST_BUFFERS as usize, "{source}");
    let options = spv::Options { lang_version: (1, 3), ..Default::default() };
    assert!(!spv::write_vec(&module, &info, &options, None).unwrap().is_empty());

    let resources = (0..bindings.len() as u8).map(|slot| {
        let target = msl::BindTarget { buffer: Some(slot), mutable: true, ..Default::default() };
        (naga::ResourceBinding { group: 0, binding: slot.into() }, target)
    });
    let resources = msl::EntryPointResources {
        resources: resources.collect(),
        immediates_buffer: Some(29),
        sizes_buffer: Some(30),
    };
    let per_entry_point_map = [(shader.entry.to_owned(), resources)].into();
    let options = msl::Options { lang_version: (2, 3), per_entry_point_map, ..Default::default() };
    let (metal, translated) = msl::write_string(&module, &info, &options, &Default::default()).unwrap();
    assert!(metal.contains("kernel void") && translated.entry_point_names.iter().all(Result::is_ok));

    (module, info)
}

#[test]
fn the_cooperative_screen_translates_to_spirv_and_msl() {
    for side in [8, 16] {
        translate(&Shader::screen(true, Some(Shape { side })), Capabilities::all(), Shape::WORKGROUP_BYTES);
    }
}

#[test]
fn every_portable_shader_translates_to_spirv_msl_and_hlsl() {
    for shader in portable_shaders() {
        // The least workgroup memory that an adapter may have.
        let (module, info) = translate(&shader, Capabilities::IMMEDIATES, 16 << 10);
        let options = hlsl::Options { immediates_target: Some(Default::default()), ..Default::default() };
        let mut direct3d = String::new();
        let translated = hlsl::Writer::new(&mut direct3d, &options, &Default::default())
            .write(&module, &info, None)
            .unwrap();
        assert!(direct3d.contains("numthreads") && translated.entry_point_names.iter().all(Result::is_ok));
    }
}
