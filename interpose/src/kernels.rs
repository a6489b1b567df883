//! Which arguments each kernel handle takes, by the metadata of its code.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use hiptape_api::model::{Effect, HandleKind, Nature, Type};
use hiptape_codeobj::{ArgumentKind, Image, Kernel};
use hiptape_trace::ArgumentLayout;

use crate::frame::Frame;
use crate::memory::Memory;
use crate::plan::Plan;

/// Where a fat binary wrapper holds the address of its image.
const WRAPPED_IMAGE_AT: u64 = 8;

type Layout = Arc<[ArgumentLayout]>;
type Layouts = HashMap<Box<[u8]>, Layout>;

#[derive(Default)]
pub(crate) struct Kernels {
    /// By the handle of a module, a library or a fat binary.
    containers: BTreeMap<u64, Container>,
    functions: BTreeMap<u64, Function>,
}

struct Container {
    /// A fat binary stays in memory, and most are never launched from, so it is read on first use.
    unread_image: Option<u64>,
    layouts: Layouts,
    functions: Vec<u64>,
}

#[derive(Clone)]
struct Function {
    container: u64,
    name: Box<[u8]>,
    layout: Option<Layout>,
}

impl Kernels {
    pub(crate) fn layout(&mut self, handle: u64, memory: &mut Memory) -> Option<Layout> {
        let function = self.functions.get_mut(&handle)?;
        if function.layout.is_none() {
            let container = self.containers.get_mut(&function.container)?;
            if let Some(image) = container.unread_image.take() {
                container.layouts = layouts(&image_at(image, memory)?);
            }
            function.layout = container.layouts.get(&function.name).cloned();
        }
        function.layout.clone()
    }

    /// Takes in a successful call. `file` is the code that it loaded from one.
    pub(crate) fn update(
        &mut self,
        plan: &Plan,
        frame: &mut Frame,
        result: u64,
        file: Option<&[u8]>,
    ) {
        let params = plan.function.params.fields;
        if let Some(wrapper) = params.iter().find(|param| matches!(param.ty, Type::FatBinary)) {
            let image = frame
                .field(wrapper)
                .and_then(|at| frame.memory.integer(at.wrapping_add(WRAPPED_IMAGE_AT), 8));
            self.load(result, image, Layouts::new());
        }
        for effect in plan.function.effects {
            self.apply(effect, plan, frame, file);
        }
    }

    fn apply(
        &mut self,
        effect: &Effect,
        plan: &Plan,
        frame: &mut Frame,
        file: Option<&[u8]>,
    ) -> Option<()> {
        match effect {
            Effect::Loads(handle) => {
                let param = plan
                    .function
                    .params
                    .fields
                    .iter()
                    .find(|param| matches!(param.ty, Type::Image));
                let image = param.and_then(|param| image_at(frame.field(param)?, frame.memory));
                self.load(frame.load(handle)?, None, layouts(image.as_deref().or(file)?));
            }
            Effect::NamesKernel { function, container, name } => {
                let named = Function {
                    container: frame.load(container)?,
                    name: frame.text(name)?.into(),
                    layout: None,
                };
                self.name(frame.load(function)?, named);
            }
            Effect::AliasesKernel { function, of } => {
                self.name(frame.load(function)?, self.functions.get(&frame.load(of)?)?.clone());
            }
            _ => {}
        }
        Some(())
    }

    fn load(&mut self, handle: u64, unread_image: Option<u64>, layouts: Layouts) {
        let functions =
            self.containers.remove(&handle).map(|earlier| earlier.functions).unwrap_or_default();
        self.containers.insert(handle, Container { unread_image, layouts, functions });
    }

    fn name(&mut self, handle: u64, function: Function) {
        let owner = function.container;
        if let Some(container) = self.containers.get_mut(&owner)
            && self
                .functions
                .insert(handle, function)
                .is_none_or(|earlier| earlier.container != owner)
        {
            container.functions.push(handle);
        }
    }

    /// Forgets the code that a call is about to unload, before another thread can be given its handle.
    pub(crate) fn before(&mut self, plan: &Plan, frame: &mut Frame) {
        if let Some((HandleKind::Module | HandleKind::Library | HandleKind::FatBinary, param)) =
            plan.destroys
            && let Some(handle) = frame.field(param)
            && let Some(container) = self.containers.remove(&handle)
        {
            for function in container.functions {
                if self.functions.get(&function).is_some_and(|found| found.container == handle) {
                    self.functions.remove(&function);
                }
            }
        }
    }
}

pub(crate) fn image_size(address: u64, memory: &mut Memory) -> Option<usize> {
    hiptape_codeobj::image_size(|offset, into| {
        memory.read(address.wrapping_add(offset as u64), into)
    })
    .ok()
}

fn image_at(address: u64, memory: &mut Memory) -> Option<Vec<u8>> {
    let size = image_size(address, memory)?;
    memory.bytes(address, size)
}

/// The content of the file that a call loads, if that is device code.
pub(crate) fn code_file(plan: &Plan, frame: &mut Frame) -> Option<Vec<u8>> {
    let param = plan.function.params.fields.iter().find(|param| param.nature == Nature::File)?;
    let path = frame.field(param).and_then(|address| frame.memory.text(address))?;
    let path = OsStr::from_bytes(&path);
    // Opening a pipe would take what the runtime is about to read.
    let file = fs::metadata(path).ok()?.is_file().then(|| File::open(path))?.ok()?;
    let size =
        hiptape_codeobj::image_size(|offset, into| file.read_exact_at(into, offset as u64).is_ok())
            .ok()?;
    let mut code = Vec::new();
    file.take(size as u64).read_to_end(&mut code).ok()?;
    Some(code)
}

/// The host passes the same arguments whichever GPU runs a kernel, so any code object may tell them.
fn layouts(image: &[u8]) -> Layouts {
    let mut layouts = Layouts::new();
    let Ok(image) = Image::parse(image) else { return layouts };
    for kernel in image.code_objects().flat_map(|code| code.kernels().unwrap_or_default()) {
        layouts.entry(kernel.name.as_bytes().into()).or_insert_with(|| layout(&kernel));
    }
    layouts
}

fn layout(kernel: &Kernel) -> Layout {
    let arguments = kernel.arguments.iter().map(|argument| ArgumentLayout {
        offset: argument.offset as u32,
        size: argument.size as u32,
        pointer: argument.kind == ArgumentKind::Pointer,
    });
    arguments.collect()
}
