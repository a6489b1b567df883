//! Which of a tape's device code its calls need.

use std::collections::{HashMap, HashSet};

use hiptape_api::model::{Effect, HandleKind, Life};

use super::Tape;
use crate::{Call, Payload, Switches, Value, is_registration};

impl Tape {
    /// Whether an image is a fat binary that was registered, and that the runtime never had to load:
    /// no call named a kernel or a variable of it. The first question reads the tape's calls.
    pub fn is_unused(&self, image: &Payload) -> bool {
        let unused = || self.shared.unused_images.get_or_init(|| unused_images(self));
        image.left_out().is_some() || unused().contains(&image.hash())
    }
}

/// The hashes of the fat binaries that the tape holds and does not need.
fn unused_images(tape: &Tape) -> HashSet<u128> {
    let switches = tape.switches().unwrap_or_default();
    let (mut uses, mut scan) = (Uses::default(), tape.scan());
    if Switches::load_all_code(&switches.variables) {
        return uses.unused;
    }
    while let Some(call) = scan.next_call() {
        let model = call.model();
        let has = |test: fn(&Effect) -> bool| model.is_some_and(|it| it.effects.iter().any(test));
        if is_registration(call.function()) {
            let is_managed = has(|effect| matches!(effect, Effect::Allocates { .. }));
            call.decode().inspect(|call| uses.register(call, is_managed));
        } else if !uses.unused.is_empty() || has(|effect| matches!(effect, Effect::Loads(_))) {
            call.decode().inspect(|call| uses.see(call));
        }
    }
    uses.unused
}

#[derive(Default)]
struct Uses {
    /// By the handle of a fat binary, its image.
    fat_binaries: HashMap<u64, u128>,
    /// By the handle of a kernel or a variable, the images that it was registered in.
    owners: HashMap<u64, Vec<u128>>,
    unused: HashSet<u128>,
    used: HashSet<u128>,
}

impl Uses {
    fn register(&mut self, call: &Call, is_managed: bool) {
        let mut owner = None;
        for argument in call.args.iter() {
            match (&argument.value, call.result().and_then(Value::bits)) {
                (Value::Image(image), _) if image.left_out().is_some() => {}
                (Value::Image(image), Some(handle @ 1..)) => {
                    self.fat_binaries.insert(handle, image.hash());
                    self.unused.extend(Some(image.hash()).filter(|it| !self.used.contains(it)));
                }
                (&Value::Handle { kind: HandleKind::FatBinary, life, value }, _) => {
                    owner = self.fat_binaries.get(&value).copied();
                    if life == Life::Destroy {
                        self.fat_binaries.remove(&value);
                    }
                }
                (&Value::Handle { value, .. }, _) => {
                    self.owners.entry(value).or_default().extend(owner);
                }
                _ => {}
            }
        }
        // The first launch of any kernel loads all code that has managed variables.
        if let Some(image) = owner.filter(|_| is_managed || call.result.is_none()) {
            self.mark(image);
        }
    }

    fn see(&mut self, call: &Call) {
        call.attachments.iter().for_each(|attachment| {
            if attachment.kind == crate::AttachmentKind::Code {
                self.mark(attachment.payload.hash());
            }
        });
        for argument in call.args.iter() {
            argument.value.walk(&mut |value| match value {
                Value::Handle { value, .. } => {
                    self.owners.remove(value).into_iter().flatten().for_each(|it| self.mark(it));
                }
                Value::Image(image) => self.mark(image.hash()),
                _ => {}
            });
        }
    }

    fn mark(&mut self, image: u128) {
        self.unused.remove(&image);
        self.used.insert(image);
    }
}
