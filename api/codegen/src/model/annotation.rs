//! What the overlay says of one field.

use anyhow::{Context, Result, bail};

use crate::syntax::Term;

/// One reading of a field.
#[derive(Clone, Default)]
pub(super) struct Annotation {
    /// The pointers to go through, outermost first.
    pub(super) pointers: Vec<Pointer>,
    /// What is at the end of them, where C's type does not say.
    pub(super) meaning: Option<Term>,
    pub(super) life: Option<&'static str>,
    pub(super) nature: Option<&'static str>,
    pub(super) presence: Option<Presence>,
}

#[derive(Clone, Default)]
pub(super) struct Pointer {
    pub(super) direction: &'static str,
    pub(super) count: Option<Term>,
    /// The size, if it points to raw bytes.
    pub(super) buffer: Option<Term>,
    /// The type that it really points to.
    pub(super) to: Option<String>,
}

#[derive(Clone)]
pub(super) enum Presence {
    Always,
    Never,
    When(Term),
    /// When none of the field's earlier readings is.
    Otherwise,
}

impl Annotation {
    pub(super) fn parse(terms: &[Term], abi_major: u32) -> Result<Annotation> {
        let mut this = Annotation::default();
        for term in terms {
            match term.parts()? {
                ("in", []) => this.point("In"),
                ("out", []) => this.point("Out"),
                ("inout", []) => this.point("InOut"),
                ("count", [count]) => this.pointer(term)?.count = Some(count.clone()),
                ("buffer", [size]) => this.pointer(term)?.buffer = Some(size.clone()),
                ("as", [to]) => this.pointer(term)?.to = Some(to.to_string()),
                ("before_7", [to]) => {
                    this.pointer(term)?.to = (abi_major < 7).then(|| to.to_string())
                }
                ("new", []) => this.life = Some("Create"),
                ("adopts", []) => this.life = Some("Adopt"),
                ("ends", []) => this.life = Some("Destroy"),
                ("fact", []) => this.nature = Some("Fact"),
                ("time", []) => this.nature = Some("Time"),
                ("file", []) => this.nature = Some("File"),
                ("version", []) => this.nature = Some("Version"),
                ("volatile", []) => this.nature = Some("Volatile"),
                ("always", []) => this.presence = Some(Presence::Always),
                ("skip", []) => this.presence = Some(Presence::Never),
                ("when", [test]) => this.presence = Some(Presence::When(test.clone())),
                ("otherwise", []) => this.presence = Some(Presence::Otherwise),
                _ if this.meaning.is_none() => this.meaning = Some(term.clone()),
                _ => bail!("`{term}` is a second meaning"),
            }
        }
        Ok(this)
    }

    fn point(&mut self, direction: &'static str) {
        self.pointers.push(Pointer { direction, ..Pointer::default() });
    }

    fn pointer(&mut self, term: &Term) -> Result<&mut Pointer> {
        self.pointers
            .last_mut()
            .with_context(|| format!("`{term}` needs `in`, `out` or `inout` before it"))
    }
}
