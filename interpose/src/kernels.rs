//! Which code each kernel handle belongs to, and which arguments the kernel takes.
//!
//! A program registers hundreds of fat binaries and uses few. So each goes on the tape, and has its
//! metadata read, only when a call first names something in it, which is when the runtime loads it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use hiptape_api::model::{Effect, HandleKind, Life, Type};
use hiptape_codeobj::{ArgumentKind, Image, Kernel};
use hiptape_protocol::switches;
use hiptape_trace::write::{ImageSlot, Writer};
use hiptape_trace::{ArgumentLayout, LeftOut, Note, Switches};

use crate::code::{self, FatBinary};
use crate::frame::Frame;
use crate::link::with_objects;
use crate::memory::Memory;
use crate::notice;
use crate::plan::Plan;

/// How the names of AMD's math and communication libraries start. A replay launches the kernels that
/// they chose on the tape, whichever ones another release of them would choose.
const LIBRARIES: [&str; 13] = [
    "libMIOpen",
    "libhipblas",
    "libhipfft",
    "libhiprand",
    "libhipsolver",
    "libhipsparse",
    "libhiptensor",
    "librccl",
    "librocblas",
    "librocfft",
    "librocrand",
    "librocsolver",
    "librocsparse",
];

type Layout = Arc<[ArgumentLayout]>;
type Layouts = HashMap<Box<[u8]>, Layout>;

pub(crate) struct Kernels {
    writer: Writer,
    /// By the handle of a module, a library or a fat binary.
    containers: BTreeMap<u64, Container>,
    /// The kernels, variables and texture references, by handle.
    members: BTreeMap<u64, Member>,
    /// The fat binaries whose registration has not returned, by the address of their wrapper.
    arriving: HashMap<u64, Unread>,
    /// Whether the runtime loads all code, used or not.
    loads_all_code: bool,
}

#[derive(Default)]
struct Container {
    unread: Option<Unread>,
    layouts: Layouts,
    members: Vec<u64>,
}

/// A fat binary that has not been used.
struct Unread {
    fat_binary: FatBinary,
    slot: ImageSlot,
}

#[derive(Clone)]
struct Member {
    container: u64,
    /// A kernel's name.
    name: Box<[u8]>,
    /// The fat binaries that registered it before. Each file that uses a template has its own copy.
    earlier: Vec<u64>,
}

impl Kernels {
    pub(crate) fn new(writer: Writer) -> Kernels {
        let (containers, members, arriving) = Default::default();
        let loads_all_code = Switches::load_all_code(&switches::current());
        Kernels { writer, containers, members, arriving, loads_all_code }
    }

    /// The slot on the tape for a fat binary that is being registered, if it can be read.
    pub(crate) fn fat_binary(&mut self, wrapper: u64, memory: &mut Memory) -> Option<ImageSlot> {
        let fat_binary = FatBinary::at(wrapper, memory)?;
        let (size, lacks_code) = fat_binary.survey(memory)?;
        let slot = self.writer.image_slot(size, LeftOut::new(lacks_code));
        self.arriving.insert(wrapper, Unread { fat_binary, slot });
        Some(slot)
    }

    /// Puts the code of a kernel or a variable on the tape.
    pub(crate) fn will_use(&mut self, handle: u64, memory: &mut Memory) {
        let Some(member) = self.members.get_mut(&handle) else { return };
        let earlier = std::mem::take(&mut member.earlier);
        earlier.into_iter().chain([member.container]).for_each(|it| self.read(it, memory));
    }

    /// The arguments of a kernel, after [`will_use`](Self::will_use).
    pub(crate) fn layout(&self, handle: u64) -> Option<Layout> {
        let kernel = self.members.get(&handle)?;
        self.containers.get(&kernel.container)?.layouts.get(&kernel.name).cloned()
    }

    fn read(&mut self, container: u64, memory: &mut Memory) {
        let Some(container) = self.containers.get_mut(&container) else { return };
        let Some(Unread { fat_binary, slot }) = container.unread.take() else { return };
        let image = fat_binary.image(memory).inspect_err(|error| {
            notice::say(format_args!(
                "some kernels will not replay, for want of their code: {error}"
            ));
        });
        let image = image.as_deref().ok();
        self.writer.fill_slot(slot, image.filter(|_| code::selection().keeps_code()));
        container.layouts = image.map(layouts).unwrap_or_default();
        self.note_libraries();
    }

    fn note_libraries(&self) {
        let names: Vec<_> = with_objects(|objects| {
            let paths = objects.all().into_iter().map(|object| object.path.to_string_lossy());
            let names = paths.filter_map(|path| Some(path.rsplit('/').next()?.to_owned()));
            names.filter(|name| LIBRARIES.iter().any(|start| name.starts_with(start))).collect()
        });
        for value in names {
            self.writer.note(&Note::Fact { name: "library".to_owned(), value });
        }
    }

    /// Takes in a call that is about to be made.
    pub(crate) fn before(&mut self, plan: &Plan, frame: &mut Frame) {
        let is_managed =
            plan.function.effects.iter().any(|it| matches!(it, Effect::Allocates { .. }));
        if let Some((HandleKind::Module | HandleKind::Library | HandleKind::FatBinary, param)) =
            plan.destroys
        {
            // At once, since another thread may be given its handle.
            frame.field(param).inspect(|&handle| self.unload(handle));
        } else if let Some(param) = plan.handle(HandleKind::FatBinary)
            && let Some(handle) = frame.field(param)
            // The first launch of any kernel loads all code that has managed variables.
            && (is_managed || self.loads_all_code)
        {
            self.read(handle, frame.memory);
        }
    }

    /// Takes in a successful call. `file` is the code that it loaded from one.
    pub(crate) fn update(
        &mut self,
        plan: &Plan,
        frame: &mut Frame,
        result: u64,
        file: Option<&[u8]>,
    ) {
        for param in plan.function.params.fields {
            let container = plan.handle(HandleKind::FatBinary).and_then(|it| frame.field(it));
            match (param.ty, frame.field(param), container) {
                (Type::FatBinary, Some(wrapper), _) => {
                    let unread = self.arriving.remove(&wrapper);
                    let container = self.containers.entry(result).or_default();
                    // Registering a fat binary twice gives the same handle.
                    container.unread = container.unread.take().or(unread);
                }
                (
                    Type::Handle(HandleKind::Symbol | HandleKind::TextureRef, Life::Adopt),
                    Some(handle),
                    Some(container),
                ) => self.name(handle, container, Box::default()),
                _ => {}
            }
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
                let layouts = match file {
                    Some(file) => layouts(file),
                    None => layouts(&code::trimmed(code::loaded_by(plan, frame)?)),
                };
                self.containers.entry(frame.load(handle)?).or_default().layouts = layouts;
                self.note_libraries();
            }
            Effect::NamesKernel { function, container, name } => {
                self.name(frame.load(function)?, frame.load(container)?, frame.text(name)?.into());
            }
            Effect::AliasesKernel { function, of } => {
                let Member { container, name, .. } = self.members.get(&frame.load(of)?)?.clone();
                self.name(frame.load(function)?, container, name);
            }
            _ => {}
        }
        Some(())
    }

    fn name(&mut self, handle: u64, container: u64, name: Box<[u8]>) {
        let Some(owner) = self.containers.get_mut(&container) else { return };
        let earlier = match self.members.remove(&handle) {
            Some(known) if known.container == container => known.earlier,
            known => {
                owner.members.push(handle);
                known.map_or(Vec::new(), |mut known| {
                    known.earlier.push(known.container);
                    known.earlier
                })
            }
        };
        self.members.insert(handle, Member { container, name, earlier });
    }

    fn unload(&mut self, handle: u64) {
        for member in self.containers.remove(&handle).into_iter().flat_map(|it| it.members) {
            let Some(found) = self.members.get_mut(&member) else { continue };
            found.earlier.retain(|&container| container != handle);
            if found.container == handle {
                match found.earlier.pop() {
                    Some(container) => found.container = container,
                    None => _ = self.members.remove(&member),
                }
            }
        }
    }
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
