//! Every MFMA and WMMA against a scalar product.
//!
//! The number of registers in each operand comes from LLVM, and the place of each element from the
//! formulas that AMD's matrix instruction calculator prints.

use half::{bf16, f16};
use hiptape_gfx1030::Isa;

use crate::assembly::{assemble, kernel};
use crate::host_vectors;
use crate::machine::Machine;
use crate::opcodes::{encodings, sweep};

/// The first registers of D, A, B and C. A sparse A has its indices in place of C.
const FIRST: [usize; 4] = [8, 40, 48, 56];
const REGISTERS: usize = 88;

struct Case {
    isa: &'static Isa,
    name: String,
    lanes: usize,
    /// The registers in D, A, B and C.
    sizes: [usize; 4],
    /// The types of D, A and B.
    types: [String; 3],
    order: usize,
    depth: usize,
}

fn width(kind: &str) -> usize {
    kind.trim_start_matches(char::is_alphabetic).parse().unwrap()
}

impl Case {
    /// Reads a line such as `v_mfma_f32_4x4x1f32 v[0:3], v0, v0, v[0:3]`.
    fn parse(isa: &'static Isa, text: &str) -> Self {
        let (name, operands) = text.split_once(' ').unwrap();
        let size = |operand: &str| match operand
            .split_once(':')
            .filter(|(first, _)| first.ends_with("[0"))
        {
            Some((_, last)) => last.split(']').next().unwrap().parse::<usize>().unwrap() + 1,
            None => 1,
        };
        let sizes: Vec<_> = operands.split(", ").map(size).collect();
        let parts: Vec<_> =
            name.split('_').filter(|&part| part != "1k" && !part.ends_with('b')).collect();
        let shape: Vec<_> = parts[3].split('x').collect();
        let attached = shape[2].trim_start_matches(char::is_numeric);
        let a = parts.get(4).unwrap_or(&attached);
        Self {
            isa,
            name: name.into(),
            lanes: if isa.name().starts_with("gfx9") { 64 } else { 32 },
            sizes: sizes.try_into().unwrap(),
            types: [parts[2], a, parts.get(5).unwrap_or(a)].map(String::from),
            order: shape[0].parse().unwrap(),
            depth: shape[2].strip_suffix(attached).unwrap().parse().unwrap(),
        }
    }

    /// The same instruction in a wave64 of RDNA.
    fn widened(self) -> Self {
        let [d, a, ..] = self.sizes;
        let a = if self.is_rdna3() { a } else { a.div_ceil(2) };
        Self { lanes: 64, sizes: [d / 2, a, a, d / 2], ..self }
    }

    fn is_cdna(&self) -> bool {
        self.isa.name().starts_with("gfx9")
    }

    fn is_rdna3(&self) -> bool {
        self.isa.name().starts_with("gfx11")
    }

    fn blocks(&self) -> usize {
        let elements = self.sizes[0] * self.lanes * 32 / width(&self.types[0]);
        if self.is_cdna() { elements / self.order.pow(2) } else { 1 }
    }

    fn encode(&self, kind: &str, value: i32) -> u64 {
        // The bits of 0, 1 and 2.
        let byte = |bits: [u64; 3]| bits[value.unsigned_abs() as usize] | u64::from(value < 0) << 7;
        match (kind, self.is_cdna()) {
            ("f64", _) => f64::from(value).to_bits(),
            ("f32" | "xf32", _) => (value as f32).to_bits().into(),
            ("f16", _) => f16::from_f32(value as f32).to_bits().into(),
            ("bf16", _) => bf16::from_f32(value as f32).to_bits().into(),
            ("fp8", true) => byte([0, 0x40, 0x48]),
            ("bf8", true) => byte([0, 0x40, 0x44]),
            ("fp8", false) => byte([0, 0x38, 0x40]),
            ("bf8", false) => byte([0, 0x3c, 0x40]),
            _ => value as u64 & ((1 << width(kind)) - 1),
        }
    }

    /// The lanes that hold `A[line][k]` or `B[k][line]`, and which of their elements it is.
    fn input_place(&self, block: usize, line: usize, k: usize) -> (Vec<usize>, usize) {
        if self.is_rdna3() {
            return ((line..self.lanes).step_by(16).collect(), k);
        }
        let per_lane = self.sizes[2] * 32 / width(&self.types[2]);
        (vec![self.order * (self.blocks() * (k / per_lane) + block) + line], k % per_lane)
    }

    /// The lane that holds `D[i][j]`, and its first bit in that lane's registers.
    fn output_place(&self, block: usize, i: usize, j: usize) -> (usize, usize) {
        let bits = width(&self.types[0]);
        match (self.is_cdna(), self.order, bits) {
            (true, 4, 64) => (16 * i + 4 * block + j, 0),
            (true, _, 64) => (16 * (i % 4) + j, 64 * (i / 4)),
            (true, 4, _) => (4 * block + j, 32 * i),
            (true, 16, _) => (16 * (i / 4) + j, 32 * (4 * block + i % 4)),
            (true, ..) => (32 * (i / 4) % 64 + j, 32 * (16 * block + 4 * (i / 8) + i % 4)),
            _ if self.is_rdna3() => ((16 * i) % self.lanes + j, 32 * (16 * i / self.lanes)),
            _ if self.lanes == 32 => (16 * (i / 8) + j, bits * (i % 8)),
            _ => (32 * (i / 4 % 2) + 16 * (i / 8) + j, bits * (i % 4)),
        }
    }

    /// Runs the instruction on registers that are given one after the other, and returns them.
    fn run(&self, registers: &[u32], modifiers: &str) -> Vec<Vec<u32>> {
        let operands = [0, 1, 2, 3]
            .map(|index| format!("v[{}:{}]", FIRST[index], FIRST[index] + self.sizes[index] - 1));
        let each = |access: &str| {
            let step = format!(
                "v_add_{}u32 v1, {}, v1",
                if self.is_cdna() { "" } else { "nc_" },
                4 * self.lanes
            );
            let lines = (FIRST[0]..REGISTERS).map(|number| {
                format!("{}, s[0:1]\n{step}\n", access.replace('#', &number.to_string()))
            });
            format!("v_lshlrev_b32 v1, 2, v0\n{}", lines.collect::<String>())
        };
        let text = format!(
            "s_load_dwordx2 s[0:1], s[0:1]\n{}{} {} {modifiers}\n{}s_endpgm",
            each("global_load_dword v#, v1"),
            self.name,
            operands.join(", "),
            each("global_store_dword v1, v#"),
        );
        let code = kernel(&assemble(self.isa, &text, self.lanes == 64), self.lanes as u32);
        let run = |vectors| {
            let machine = Machine::new(self.isa, 1, vectors);
            let (data, code) = (machine.buffer(registers), machine.buffer(&code));
            let size = [self.lanes as u16, 1, 1];
            machine
                .run(&machine.dispatch(code.address, size.map(u32::from), size, &[data.address]))
                .unwrap();
            data.read()
        };
        host_vectors().map(run).collect()
    }

    /// `sources` gives the blocks whose A and B a block multiplies.
    fn check(&self, modifiers: &str, sources: impl Fn(usize) -> [usize; 2]) {
        let mut random = fastrand::Rng::with_seed(9);
        let is_sparse = self.name.contains("smfmac");
        let mut before = vec![0; (REGISTERS - FIRST[0]) * self.lanes];
        let put = |registers: &mut [u32], operand: usize, lane: usize, bit: usize, bits: u64| {
            let at = (FIRST[operand] - FIRST[0] + bit / 32) * self.lanes + lane;
            registers[at] |= (bits << (bit % 32)) as u32;
            if bits >> 32 != 0 {
                registers[at + self.lanes] = (bits >> 32) as u32;
            }
        };
        let lines = self.blocks() * self.order;
        let mut factors = [(); 2].map(|()| vec![vec![0; self.depth]; lines]);
        for (index, factor) in factors.iter_mut().enumerate() {
            let kind = &self.types[1 + index];
            for (line, values) in factor.iter_mut().enumerate() {
                let mut kept = [0; 2];
                for (k, value) in values.iter_mut().enumerate() {
                    let (lanes, mut element) =
                        self.input_place(line / self.order, line % self.order, k);
                    if is_sparse && index == 0 {
                        if k % 4 == 0 {
                            kept = random
                                .choice([[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]])
                                .unwrap();
                        }
                        let Some(rank) = kept.iter().position(|&place| place == k % 4) else {
                            continue;
                        };
                        element = element / 4 * 2 + rank;
                        put(&mut before, 3, lanes[0], 2 * element, k as u64 % 4);
                    }
                    *value = random.i32(-2..=2);
                    for lane in lanes {
                        put(
                            &mut before,
                            1 + index,
                            lane,
                            element * width(kind),
                            self.encode(kind, *value),
                        );
                    }
                }
            }
        }
        let mut expected = vec![0; self.sizes[0] * self.lanes];
        for (line, j) in (0..lines).flat_map(|line| (0..self.order).map(move |j| (line, j))) {
            let (block, i, addend) = (line / self.order, line % self.order, random.i32(-50..50));
            let [a, b] = sources(block).map(|block| block * self.order);
            let product: i32 =
                factors[0][a + i].iter().zip(&factors[1][b + j]).map(|(a, b)| a * b).sum();
            let (lane, bit) = self.output_place(block, i, j);
            put(
                &mut before,
                if is_sparse { 0 } else { 3 },
                lane,
                bit,
                self.encode(&self.types[0], addend),
            );
            put(&mut expected, 0, lane, bit, self.encode(&self.types[0], product + addend));
        }
        for after in self.run(&before, modifiers) {
            let label =
                format!("{} {modifiers} on {} in {} lanes", self.name, self.isa.name(), self.lanes);
            assert!(after[..expected.len()] == expected, "{label} is wrong");
            assert!(after[expected.len()..] == before[expected.len()..], "{label} writes too much");
        }
    }
}

fn cases(name: &str) -> Vec<Case> {
    let isa = Isa::named(name).unwrap();
    let mut packed = encodings(isa);
    packed.retain(|encoding| encoding.0 == "vop3p");
    let is_matrix =
        |text: &String| ["v_mfma", "v_smfmac", "v_wmma"].iter().any(|kind| text.starts_with(kind));
    let texts = sweep(isa, packed).into_iter().map(|known| known.text);
    texts.filter(is_matrix).map(|text| Case::parse(isa, &text)).collect()
}

#[test]
fn every_mfma_equals_a_scalar_product() {
    for (name, count) in [("gfx90a", 27), ("gfx942", 46)] {
        let cases = cases(name);
        assert_eq!(cases.len(), count);
        cases.iter().for_each(|case| case.check("", |block| [block; 2]));
    }
}

#[test]
fn an_mfma_may_share_a_factor_between_blocks() {
    let cases = cases("gfx942");
    let case = cases.iter().find(|case| case.name == "v_mfma_f32_16x16x4_4b_f16").unwrap();
    case.check("cbsz:1 abid:1", |block| [block | 1, block]);
    case.check("blgp:2", |block| [block, block | 2]);
    case.check("blgp:3", |block| [block, (block + 1) % 4]);
    case.check("cbsz:2 abid:2 blgp:5", |_| [2, 1]);
}

#[test]
fn every_wmma_equals_a_scalar_product_in_both_wave_sizes() {
    for (name, count) in [("gfx1100", 6), ("gfx1201", 11)] {
        let cases = cases(name);
        assert_eq!(cases.len(), count);
        for case in cases {
            let signs = if case.types[0] == "i32" { "neg_lo:[1,1,0]" } else { "" };
            case.check(signs, |_| [0; 2]);
            case.widened().check(signs, |_| [0; 2]);
        }
    }
}
