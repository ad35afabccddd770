//! Compiling shaders: once each, and several at a time.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::context::{Scopes, failure};
use super::shaders::{Binding, Source};
use crate::runtime::Result;

/// The most bytes in a shader's `Params`, which every Vulkan driver allows.
pub(super) const PARAMS_BYTES: u32 = 128;
/// More threads than this gain little, since a call needs about 20 shaders and a few take most of the time.
const MOST_COMPILERS: usize = 8;

pub(super) struct Kernel {
    pub pipeline: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
    pub bindings: Vec<Binding>,
    pub label: String,
}

/// Whoever asks second waits for whoever asked first.
type Compilation = Arc<OnceLock<Result<Arc<Kernel>>>>;

#[derive(Default)]
pub(super) struct Pipelines(Mutex<HashMap<Source, Compilation>>);

impl Pipelines {
    fn known(&self) -> MutexGuard<'_, HashMap<Source, Compilation>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, device: &wgpu::Device, source: &Source) -> Result<Arc<Kernel>> {
        let known = self.known().get(source).cloned();
        let compilation = known.unwrap_or_else(|| self.known().entry(source.clone()).or_default().clone());
        let kernel = compilation.get_or_init(|| {
            let scopes = Scopes::open(device);
            let kernel = compile(device, source);
            scopes.close().map_or(Ok(Arc::new(kernel)), |error| Err(failure(error)))
        });
        // A failure is not kept: memory may have been short.
        kernel.clone().inspect_err(|_| _ = self.known().remove(source))
    }

    /// Runs `work` while other threads compile the shaders that it is expected to ask for.
    pub fn compile_beside<R>(
        &self,
        device: &wgpu::Device,
        mut expected: Vec<Source>,
        work: impl FnOnce() -> R,
    ) -> R {
        expected.retain(|source| !self.known().contains_key(source));
        if expected.is_empty() {
            return work();
        }
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let (threads, waiting) = (expected.len().min(cores).min(MOST_COMPILERS), Mutex::new(expected.iter()));
        let waiting = || waiting.lock().unwrap_or_else(PoisonError::into_inner);
        let next = || waiting().next();
        std::thread::scope(|scope| {
            for _ in 0..threads {
                // If there is no thread to be had, or a shader fails, `work` finds out for itself.
                let compile_all = || std::iter::from_fn(next).for_each(|source| _ = self.get(device, source));
                _ = std::thread::Builder::new()
                    .name("corescan-compiler".into())
                    .spawn_scoped(scope, compile_all);
            }
            let result = work();
            *waiting() = [].iter();
            result
        })
    }

    #[cfg(test)]
    pub fn compiled(&self) -> Vec<Source> {
        self.known().keys().cloned().collect()
    }
}

fn compile(device: &wgpu::Device, source: &Source) -> Kernel {
    let ((text, bindings), name) = (source.assemble(), source.label());
    let label = Some(name.as_str());
    let entries: Vec<_> = (0..)
        .zip(&bindings)
        .map(|(binding, buffer)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: wgpu::BufferBindingType::Storage { read_only: buffer.is_read_only },
                has_dynamic_offset: false,
                min_binding_size: None,
            },
            count: None,
        })
        .collect();
    let layout =
        device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &entries });
    let module = wgpu::ShaderModuleDescriptor { label, source: wgpu::ShaderSource::Wgsl(text.into()) };
    let checks =
        wgpu::ShaderRuntimeChecks { force_loop_bounding: false, ..wgpu::ShaderRuntimeChecks::checked() };
    // SAFETY: every loop in the shaders ends. Each counts up to a bound, spends fuel, clears a bit,
    // halves a range, climbs to a lower position or repeats a weak exchange. Bounds checks stay on.
    let module = unsafe { device.create_shader_module_trusted(module, checks) };
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label,
        layout: Some(&device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: PARAMS_BYTES,
        })),
        module: &module,
        entry_point: Some(source.entry),
        compilation_options: wgpu::PipelineCompilationOptions {
            zero_initialize_workgroup_memory: false,
            ..Default::default()
        },
        cache: None,
    });
    Kernel { pipeline, layout, bindings, label: name }
}
