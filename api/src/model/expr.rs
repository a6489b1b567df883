//! Lengths, sizes and conditions, as expressions over a call's other values.

use super::Field;

/// The way from a record to a value in it or behind it.
#[derive(Clone, Copy, Debug)]
pub struct Path {
    /// The steps, outermost first.
    pub steps: &'static [Step],
    /// The width of the value at the end.
    pub bytes: usize,
}

/// One step of a [`Path`].
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// Into the field with this name and offset.
    Field(&'static str, usize),
    /// Through a pointer.
    Deref,
    /// Through a pointer to an array with elements of this size, to the current index.
    Index(usize),
}

impl Path {
    /// The address of the value, in a record at `base`. `read_pointer` fetches each pointer on the
    /// way; if it cannot, or one is null, there is no address.
    pub fn locate(
        &self,
        base: usize,
        index: usize,
        mut read_pointer: impl FnMut(usize) -> Option<usize>,
    ) -> Option<usize> {
        let mut follow = |address| read_pointer(address).filter(|&pointer| pointer != 0);
        self.steps.iter().try_fold(base, |address, step| match *step {
            Step::Field(_, offset) => address.checked_add(offset),
            Step::Deref => follow(address),
            Step::Index(stride) => follow(address)?.checked_add(stride.checked_mul(index)?),
        })
    }
}

/// An unsigned expression.
#[derive(Clone, Copy, Debug)]
pub enum Expr {
    /// A number. Enumerators have the values of the function's ABI.
    Const(u64),
    /// An integer, enum, handle or address, zero-extended.
    Load(Path),
    /// The bytes per element of an array or a mipmapped array, as [`Effect::MakesArray`](super::Effect)
    /// gave them.
    ElementSize(Path),
    /// An operation.
    Binary(Operator, &'static Expr, &'static Expr),
    /// The second if the first is non-zero, else the third.
    If(&'static Expr, &'static Expr, &'static Expr),
}

/// A binary operation. Comparisons give 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// `+`
    Add,
    /// `*`
    Mul,
    /// `/`
    Div,
    /// `==`
    Eq,
    /// `!=`
    Ne,
    /// `||`
    Or,
    /// The larger.
    Max,
}

/// Where an expression finds its values: live memory for a recorder, decoded values for a reader.
pub trait Scope {
    /// The value at the end of a path, if it can be had.
    fn load(&mut self, path: &Path) -> Option<u64>;

    /// The bytes per element of an array handle, if known. Only a [`Span`](super::Span) and
    /// [`Effect::MakesArray`](super::Effect) ask.
    fn element_size(&mut self, _array: u64) -> Option<u64> {
        None
    }
}

impl Expr {
    /// The value; `None` if an operand cannot be had or the arithmetic overflows.
    pub fn eval(&self, scope: &mut impl Scope) -> Option<u64> {
        match self {
            Expr::Const(value) => Some(*value),
            Expr::Load(path) => scope.load(path),
            Expr::ElementSize(path) => scope.load(path).and_then(|array| scope.element_size(array)),
            Expr::If(test, yes, no) => if test.eval(scope)? != 0 { yes } else { no }.eval(scope),
            Expr::Binary(operator, left, right) => {
                let (left, right) = (left.eval(scope)?, right.eval(scope)?);
                match operator {
                    Operator::Add => left.checked_add(right),
                    Operator::Mul => left.checked_mul(right),
                    Operator::Div => left.checked_div(right),
                    Operator::Eq => Some((left == right).into()),
                    Operator::Ne => Some((left != right).into()),
                    Operator::Or => Some((left != 0 || right != 0).into()),
                    Operator::Max => Some(left.max(right)),
                }
            }
        }
    }
}

/// A record in this process's memory, which is read as it is. Recording must not use this: a program's
/// pointers may be bad.
pub struct Live(usize);

impl Live {
    /// The record at this address.
    ///
    /// # Safety
    ///
    /// It stays valid while this is used, and each pointer that a path follows is null or valid.
    pub unsafe fn new(record: *const u8) -> Live {
        Live(record as usize)
    }

    /// Whether one of the record's fields is present.
    pub fn has(&mut self, field: &Field) -> bool {
        field.when.is_none_or(|when| when.eval(self).is_some_and(|value| value != 0))
    }
}

impl Scope for Live {
    fn load(&mut self, path: &Path) -> Option<u64> {
        let read = |address: usize, bytes: usize| {
            let mut value = 0u64;
            // SAFETY: `new`'s caller vouches for the record and its pointers.
            unsafe { std::ptr::copy(address as *const u8, (&raw mut value).cast(), bytes.min(8)) };
            value
        };
        let address = path.locate(self.0, 0, |pointer| Some(read(pointer, 8) as usize))?;
        Some(read(address, path.bytes))
    }
}
