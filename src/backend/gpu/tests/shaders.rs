//! Every shader without a device: its boundary with the host, and its translation to each graphics API.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Handle, Module, ScalarKind, Type, TypeInner};

use super::in_session;
use crate::Error;
use crate::backend::gpu::format::{Format, Number};
use crate::backend::gpu::pipelines::PARAMS_BYTES;
use crate::backend::gpu::session::Buffer;
use crate::backend::gpu::shaders::params::*;
use crate::backend::gpu::shaders::{self, MOST_BUFFERS, Shader, Source, Summary};
use crate::geometry::metric::Norm;

/// The least workgroup memory that an adapter may have.
const WORKGROUP_BYTES: u32 = 16 << 10;

/// Shaders, each with the fields that the host gives its `Params`.
#[derive(Default)]
struct Catalogue(Vec<(Source, Vec<Field>)>);

impl Catalogue {
    fn add<P: Shared>(&mut self, shaders: impl IntoIterator<Item = Shader<P>>) {
        let own =
            P::fields().into_iter().map(|(name, offset, kind)| (name, size_of::<Header>() + offset, kind));
        let fields = Vec::from_iter(Header::fields().into_iter().chain(own));
        self.0.extend(shaders.into_iter().map(|shader| (shader.source, fields.clone())));
    }
}

/// Every file and entry point, with each type of number, norm and route.
fn all_shaders() -> Vec<(Source, Vec<Field>)> {
    let (tree, screened, mut all) = (Format::for_tree, Format::for_screen(100), Catalogue::default());
    let grids = [tree(Number::Float, Norm::Squared, 2), tree(Number::Fixed, Norm::Absolute, 3)];
    let tiled = [tree(Number::Float, Norm::Largest, 64), tree(Number::Fixed, Norm::Squared, 10)];
    let trees = [grids[0], grids[1], tiled[0], tiled[1], tree(Number::Double, Norm::Squared, 5)];
    all.add([shaders::signature()]);
    all.add([shaders::place()]);
    all.add(["count", "scan", "scatter", "sort_block"].map(|entry| shaders::radix(entry, 0)));
    all.add(["open", "take"].map(shaders::schedule));
    all.add([shaders::describe()]);
    all.add([shaders::encode(0)]);
    all.add([false, true].map(shaders::tile));
    all.add([shaders::walk(screened, &SurveyParams::default())]);
    all.add([shaders::recount(), shaders::bridges(), shaders::waiting("link"), shaders::waiting("offer")]);
    all.add([shaders::cores()]);
    all.add(["name_roots", "name_members"].map(shaders::fragments));
    all.add([shaders::number()]);
    all.add([shaders::by_row()]);
    for (grid, tiled) in grids.into_iter().zip(tiled) {
        all.add(["write_keys", "find_crowds"].map(|entry| shaders::curve(grid, entry)));
        all.add(["choose", "write_keys"].map(|entry| shaders::splits(tiled, entry)));
        all.add([grid, tiled].map(shaders::slabs));
        all.add([grid, tiled].map(shaders::gather));
        all.add([shaders::matrix(grid)]);
    }
    for format in trees {
        let summaries = [Summary::Box, Summary::Component, Summary::LowestCluster, Summary::Members];
        all.add(summaries.map(|summary| shaders::summarise(format, summary)));
    }
    for format in trees.into_iter().chain([screened]) {
        all.add([shaders::walk(format, &CountParams { enough: u32::MAX })]);
        all.add([shaders::walk(format, &WeighParams::default())]);
        all.add([shaders::walk(format, &ListParams::default())]);
        all.add([shaders::walk(format, &LinkParams::default())]);
        all.add([shaders::walk(format, &BorderParams::default())]);
        all.add([shaders::walk(format, &NearestParams::default())]);
        all.add([shaders::walk(format, &SpanParams::default())]);
    }
    all.0
}

fn validated(source: &Source) -> (Module, ModuleInfo) {
    let text = source.assemble().0;
    let module =
        naga::front::wgsl::parse_str(&text).unwrap_or_else(|error| panic!("{}", error.emit_to_string(&text)));
    let info = Validator::new(ValidationFlags::all(), Capabilities::IMMEDIATES).validate(&module);
    (module, info.unwrap_or_else(|error| panic!("{}", error.emit_to_string(&text))))
}

/// With the checks that wgpu adds for our pipelines.
fn spirv(module: &Module, info: &ModuleInfo) -> Vec<u32> {
    let mut options = spv::Options { lang_version: (1, 3), force_loop_bounding: false, ..Default::default() };
    options.bounds_check_policies.index = naga::proc::BoundsCheckPolicy::Restrict;
    options.zero_initialize_workgroup_memory = spv::ZeroInitializeWorkgroupMemoryMode::None;
    spv::write_vec(module, info, &options, None).unwrap()
}

/// The numbers in a struct that starts at `start`, with those of any struct inside it.
fn fields_of(module: &Module, of: Handle<Type>, start: usize) -> Vec<(&str, usize, &str)> {
    let TypeInner::Struct { members, .. } = &module.types[of].inner else { panic!("not a struct") };
    let mut fields = Vec::new();
    for member in members {
        let (name, offset) = (member.name.as_deref().unwrap(), start + member.offset as usize);
        if let TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) = module.types[member.ty].inner {
            fields.push((name, offset, if scalar.kind == ScalarKind::Float { "f32" } else { "u32" }));
        } else {
            assert_eq!(offset % 16, 0, "DirectX would move `{name}`");
            fields.extend(fields_of(module, member.ty, offset));
        }
    }
    fields
}

fn fields_named<'m>(module: &'m Module, name: &str) -> Vec<(&'m str, usize, &'m str)> {
    fields_of(module, module.types.iter().find(|found| found.1.name.as_deref() == Some(name)).unwrap().0, 0)
}

#[test]
fn every_shader_has_the_layout_that_the_host_gives_it() {
    for (source, fields) in all_shaders() {
        let module = validated(&source).0;
        assert_eq!(fields_named(&module, "Params"), fields, "{}", source.label());
        assert_eq!(fields_named(&module, "Status"), Status::fields());
        assert!(fields.len() * 4 <= PARAMS_BYTES as usize);
    }
    let slabs = shaders::slabs(Format::for_tree(Number::Float, Norm::Squared, 2));
    assert_eq!(fields_named(&validated(&slabs.source).0, "Cut"), Cut::fields());
}

#[test]
fn a_missing_buffer_is_an_error() {
    in_session(|session| {
        let buffers = [("confirmed", &Buffer::unused()), ("count", &Buffer::unused())];
        let error = session.bind(&shaders::recount(), &buffers).err();
        assert_eq!(error, Some(Error::Gpu("graph/recount main was given no buffer for `counts`".into())));
    });
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[test]
fn the_list_of_shaders_uses_every_file() {
    let (folder, all) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("shaders"), all_shaders());
    let used =
        all.iter().flat_map(|shader| shader.0.file_names()).map(|name| folder.join(format!("{name}.wgsl")));
    assert_eq!(BTreeSet::from_iter(used), BTreeSet::from_iter(files_under(&folder)));
}

#[test]
fn every_shader_fits_the_least_limits_and_translates_to_spirv_msl_and_hlsl() {
    for (source, _) in all_shaders() {
        let ((module, info), buffers) = (validated(&source), source.assemble().1.len());
        let shared =
            module.global_variables.iter().filter(|global| global.1.space == naga::AddressSpace::WorkGroup);
        let bytes: u32 = shared.map(|global| module.types[global.1.ty].inner.size(module.to_ctx())).sum();
        assert!(bytes <= WORKGROUP_BYTES && buffers <= MOST_BUFFERS as usize, "{}", source.label());

        assert!(!spirv(&module, &info).is_empty());

        let resources = (0..buffers as u8).map(|slot| {
            let target = msl::BindTarget { buffer: Some(slot), mutable: true, ..Default::default() };
            (naga::ResourceBinding { group: 0, binding: slot.into() }, target)
        });
        let resources = msl::EntryPointResources {
            resources: resources.collect(),
            immediates_buffer: Some(29),
            sizes_buffer: Some(30),
        };
        let per_entry_point_map = [(source.entry.to_owned(), resources)].into();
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

/// Each is named NUMBER-FILE.ENTRY, as .wgsl and as .spv.
#[test]
#[ignore = "writes the shaders to $CORESCAN_SHADER_DIR, for other compilers to check"]
fn write_every_shader() {
    let folder =
        PathBuf::from(std::env::var_os("CORESCAN_SHADER_DIR").expect("CORESCAN_SHADER_DIR names a folder"));
    std::fs::create_dir_all(&folder).unwrap();
    let all = all_shaders();
    for (number, (source, _)) in all.iter().enumerate() {
        let name = format!("{number:03}-{}", source.label().replace('/', "-").replace(' ', "."));
        std::fs::write(folder.join(format!("{name}.wgsl")), source.assemble().0).unwrap();
        let (module, info) = validated(source);
        let spirv = spirv(&module, &info);
        std::fs::write(folder.join(format!("{name}.spv")), bytemuck::cast_slice(&spirv)).unwrap();
    }
    assert!(files_under(&folder).len() >= all.len());
}
