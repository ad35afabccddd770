//! Compiling shaders, once each.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::adapter::{Scopes, failure};
use super::shaders::Shader;
use crate::runtime::Result;

/// The most bytes in a shader's `Params`, which every Vulkan driver allows.
pub(super) const PARAMS_BYTES: u32 = 128;

pub(super) struct Kernel {
    pub pipeline: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
    /// The buffers' names, by binding number.
    pub buffers: Vec<&'static str>,
}

#[derive(Default)]
pub(super) struct Pipelines(Mutex<HashMap<Shader, Arc<Kernel>>>);

impl Pipelines {
    pub fn get(&self, device: &wgpu::Device, shader: &Shader) -> Result<Arc<Kernel>> {
        let kernels = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(kernel) = kernels().get(shader) {
            return Ok(kernel.clone());
        }
        let scopes = Scopes::open(device);
        let kernel = compile(device, shader);
        match scopes.close() {
            Some(error) => Err(failure(error)),
            None => Ok(kernels().entry(shader.clone()).or_insert(Arc::new(kernel)).clone()),
        }
    }
}

fn compile(device: &wgpu::Device, shader: &Shader) -> Kernel {
    let (source, buffers) = shader.assemble();
    let entries: Vec<_> = (0..)
        .zip(&buffers)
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
        device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
    let module =
        wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(source.into()) };
    let checks =
        wgpu::ShaderRuntimeChecks { force_loop_bounding: false, ..wgpu::ShaderRuntimeChecks::checked() };
    // SAFETY: every loop in the shaders ends. Each counts up to a bound, spends fuel, clears a bit or
    // climbs to a lower position. Bounds checks stay on.
    let module = unsafe { device.create_shader_module_trusted(module, checks) };
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: Some(&device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: PARAMS_BYTES,
        })),
        module: &module,
        entry_point: Some(shader.entry),
        compilation_options: wgpu::PipelineCompilationOptions {
            zero_initialize_workgroup_memory: false,
            ..Default::default()
        },
        cache: None,
    });
    Kernel { pipeline, layout, buffers: buffers.iter().map(|buffer| buffer.name).collect() }
}
