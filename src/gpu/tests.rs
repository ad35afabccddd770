//! What the public interface cannot reach: other graphics APIs, and failures of the device.

use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::lanes::{Format, Number, Route};
use super::shaders::{Shader, Summary, Task};
use crate::metric::Norm;

/// Every file and entry point, with each type of lane and each route.
fn portable_shaders() -> Vec<Shader> {
    let tree = Format::for_tree;
    let screened = Format { route: Route::Screened, ..tree(Number::Float, Norm::Squared, 100) };
    let formats = [
        tree(Number::Float, Norm::Squared, 2),
        tree(Number::Fixed, Norm::Absolute, 3),
        tree(Number::Float, Norm::Largest, 10),
        tree(Number::Double, Norm::Squared, 5),
    ];
    let tasks =
        [Task::Count { takes_whole_nodes: true }, Task::Weigh, Task::Link, Task::Border, Task::Nearest];
    let mut shaders = vec![Shader::flatten(), Shader::encode(), Shader::walk(screened, Task::Survey)];
    shaders.extend(["count", "scan", "scatter"].map(Shader::radix));
    shaders.extend(["link", "offer"].map(Shader::waiting));
    shaders.extend([false, true].map(Shader::screen));
    shaders.extend(tasks.map(|task| Shader::walk(screened, task)));
    for format in formats {
        shaders.extend(tasks.map(|task| Shader::walk(format, task)));
        shaders.extend(
            [Summary::Box, Summary::Component, Summary::LowestCluster]
                .map(|kind| Shader::summarise(format, kind)),
        );
    }
    for format in &formats[..2] {
        shaders.extend(["write_keys", "gather", "find_crowds"].map(|entry| Shader::curve(*format, entry)));
        shaders.push(Shader::matrix(*format));
    }
    shaders
}

#[test]
fn every_portable_shader_translates_to_spirv_msl_and_hlsl() {
    for shader in portable_shaders() {
        let (source, bindings) = shader.assemble();
        let module = naga::front::wgsl::parse_str(&source)
            .unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
        let info = Validator::new(ValidationFlags::all(), Capabilities::IMMEDIATES).validate(&module);
        let info = info.unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
        assert!(!spv::write_vec(&module, &info, &spv::Options::default(), None).unwrap().is_empty());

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

        let options = hlsl::Options { immediates_target: Some(Default::default()), ..Default::default() };
        let mut direct3d = String::new();
        let translated = hlsl::Writer::new(&mut direct3d, &options, &Default::default())
            .write(&module, &info, None)
            .unwrap();
        assert!(direct3d.contains("numthreads") && translated.entry_point_names.iter().all(Result::is_ok));
    }
}
