//! The types that opcodes compute with.
//!
//! A row of an opcode table gives its meaning as a closure. The closure's signature then tells the
//! decoder how wide each operand is and how a constant is to be read.

/// The type of an operand.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Type {
    None,
    /// The scalar condition code, or one bit per lane in a scalar register.
    Flag,
    B16,
    F16,
    /// Two f16 in one dword.
    F16x2,
    B32,
    F32,
    B64,
    I64,
    F64,
    B128,
}

impl Type {
    pub(crate) const fn is_wide(self) -> bool {
        matches!(self, Self::B64 | Self::I64 | Self::F64)
    }

    pub(crate) const fn is_narrow(self) -> bool {
        matches!(self, Self::B16 | Self::F16)
    }

    pub(crate) const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    pub(crate) const fn dwords(self) -> u8 {
        if matches!(self, Self::B128) { 4 } else { 1 + self.is_wide() as u8 }
    }

    pub(crate) const fn sign_bit(self) -> u64 {
        match self {
            Self::B16 | Self::F16 => 1 << 15,
            Self::B64 | Self::I64 | Self::F64 => 1 << 63,
            _ => 1 << 31,
        }
    }
}

/// An f16, held as an f32. A result is rounded when it is written.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) struct Half(pub f32);

/// The bits of two f16.
#[derive(Clone, Copy)]
pub(crate) struct HalfPair(pub u32);

/// A Rust type that stands for an operand.
pub(crate) trait Value: Copy {
    const TYPE: Type;
    fn decode(bits: u64) -> Self;
    fn encode(self) -> u64;
}

macro_rules! values {
    ($($rust:ty: $type:ident, $decode:expr, $encode:expr;)*) => {$(
        impl Value for $rust {
            const TYPE: Type = Type::$type;

            #[inline(always)]
            fn decode(bits: u64) -> Self {
                $decode(bits)
            }

            #[inline(always)]
            fn encode(self) -> u64 {
                $encode(self)
            }
        }
    )*};
}

values! {
    (): None, |_| (), |()| 0;
    bool: Flag, |bits| bits != 0, u64::from;
    u16: B16, |bits| bits as u16, u64::from;
    i16: B16, |bits| bits as i16, |value| u64::from(value as u16);
    u32: B32, |bits| bits as u32, u64::from;
    i32: B32, |bits| bits as i32, |value| u64::from(value as u32);
    u64: B64, |bits| bits, |value| value;
    i64: I64, |bits| bits as i64, |value| value as u64;
    f32: F32, |bits| f32::from_bits(bits as u32), |value: f32| u64::from(value.to_bits());
    f64: F64, f64::from_bits, f64::to_bits;
    Half: F16, |bits| Half(f32::decode(bits)), |value: Half| value.0.encode();
    HalfPair: F16x2, |bits| HalfPair(bits as u32), |value: HalfPair| value.0.encode();
}

/// What an opcode returns: a value, a flag, or both.
pub(crate) trait Outcome {
    const VALUE: Type;
    const HAS_FLAG: bool;
    fn split(self) -> (u64, bool);
}

impl<T: Value> Outcome for T {
    const VALUE: Type = if Self::HAS_FLAG { Type::None } else { T::TYPE };
    const HAS_FLAG: bool = matches!(T::TYPE, Type::Flag);

    #[inline(always)]
    fn split(self) -> (u64, bool) {
        (self.encode(), self.encode() != 0)
    }
}

impl<T: Value> Outcome for (T, bool) {
    const VALUE: Type = T::TYPE;
    const HAS_FLAG: bool = true;

    #[inline(always)]
    fn split(self) -> (u64, bool) {
        (self.0.encode(), self.1)
    }
}

/// The operand types of an opcode.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Signature {
    pub sources: [Type; 3],
    pub result: Type,
    pub has_flag: bool,
}

impl Signature {
    pub(crate) const fn new(sources: [Type; 3], result: Type) -> Self {
        Self { sources, result, has_flag: false }
    }

    const fn of<A: Value, B: Value, C: Value, R: Outcome>() -> Self {
        Self { sources: [A::TYPE, B::TYPE, C::TYPE], result: R::VALUE, has_flag: R::HAS_FLAG }
    }

    /// How many sources there are.
    pub(crate) fn arity(&self) -> usize {
        self.sources.iter().take_while(|&&source| source != Type::None).count()
    }
}

/// A function of one to three [`Value`]s. `Arguments` only tells the three cases apart.
pub(crate) trait Function<Arguments>: Copy {
    const SIGNATURE: Signature;
    fn apply(self, a: u64, b: u64, c: u64) -> (u64, bool);
}

impl<F: Fn(A) -> R + Copy, A: Value, R: Outcome> Function<(A,)> for F {
    const SIGNATURE: Signature = Signature::of::<A, (), (), R>();

    #[inline(always)]
    fn apply(self, a: u64, _: u64, _: u64) -> (u64, bool) {
        self(A::decode(a)).split()
    }
}

impl<F: Fn(A, B) -> R + Copy, A: Value, B: Value, R: Outcome> Function<(A, B)> for F {
    const SIGNATURE: Signature = Signature::of::<A, B, (), R>();

    #[inline(always)]
    fn apply(self, a: u64, b: u64, _: u64) -> (u64, bool) {
        self(A::decode(a), B::decode(b)).split()
    }
}

impl<F: Fn(A, B, C) -> R + Copy, A: Value, B: Value, C: Value, R: Outcome> Function<(A, B, C)>
    for F
{
    const SIGNATURE: Signature = Signature::of::<A, B, C, R>();

    #[inline(always)]
    fn apply(self, a: u64, b: u64, c: u64) -> (u64, bool) {
        self(A::decode(a), B::decode(b), C::decode(c)).split()
    }
}
