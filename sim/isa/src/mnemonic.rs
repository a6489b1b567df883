//! From an opcode's number in one instruction set to the name that its meaning is listed under.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::isa::Isa;

/// A row for each mnemonic and encoding, with its number in each instruction set.
const OPCODES: &str = include_str!("opcodes.txt");

/// Parts of mnemonics that other generations spell differently from gfx1030, in the order in which
/// they are replaced. The tables of memory instructions list both of their spellings themselves.
const RESPELLED: &[(&str, &str)] = &[
    // CDNA.
    ("v_addc_co_", "v_add_co_ci_"),
    ("v_subb_co_", "v_sub_co_ci_"),
    ("v_subbrev_co_", "v_subrev_co_ci_"),
    ("v_add_u", "v_add_nc_u"),
    ("v_add_i", "v_add_nc_i"),
    ("v_sub_u", "v_sub_nc_u"),
    ("v_sub_i", "v_sub_nc_i"),
    ("v_subrev_u", "v_subrev_nc_u"),
    ("_legacy_f16", "_f16"),
    ("_legacy_u16", "_u16"),
    ("_legacy_i16", "_i16"),
    ("v_exp_legacy", "v_exp"),
    ("v_log_legacy", "v_log"),
    // RDNA 3.
    ("_not0", "n1"),
    ("_not1", "n2"),
    ("s_ctz_", "s_ff1_"),
    ("s_clz_i32_u", "s_flbit_i32_b"),
    ("s_cls_", "s_flbit_"),
    ("s_set_inst_prefetch_distance", "s_inst_prefetch"),
    ("v_dual_", "v_"),
    ("v_cvt_nearest_", "v_cvt_rpi_"),
    ("v_cvt_floor_", "v_cvt_flr_"),
    ("v_cvt_pk_rtz_", "v_cvt_pkrtz_"),
    ("v_cvt_pk_norm_", "v_cvt_pknorm_"),
    ("v_clz_i32_u32", "v_ffbh_u32"),
    ("v_ctz_i32_b32", "v_ffbl_b32"),
    ("v_cls_i32", "v_ffbh_i32"),
    ("v_dot2acc_", "v_dot2c_"),
    ("_dx9_zero_", "_legacy_"),
    ("_t_f", "_tru_f"),
    ("ds_load", "ds_read"),
    ("ds_storexchg", "ds_wrxchg"),
    ("ds_store", "ds_write"),
    ("ds_cmpstore", "ds_cmpst"),
    ("_2addr_stride64", "2st64"),
    ("_2addr", "2"),
    ("_d16_format_", "_format_d16_"),
    ("_d16_hi_format_", "_format_d16_hi_"),
    // RDNA 4.
    ("s_add_co_ci_", "s_addc_"),
    ("s_sub_co_ci_", "s_subb_"),
    ("s_add_co_", "s_add_"),
    ("s_sub_co_", "s_sub_"),
    ("s_addk_co_", "s_addk_"),
    ("s_wait_alu", "s_waitcnt_depctr"),
    ("v_mad_co_", "v_mad_"),
    ("ds_min_num_", "ds_min_"),
    ("ds_max_num_", "ds_max_"),
    ("atomic_min_num_", "atomic_min_"),
    ("atomic_max_num_", "atomic_max_"),
    ("atomic_sub_clamp_", "atomic_csub_"),
];

/// The name of an opcode in one instruction set.
pub(crate) struct Mnemonic {
    /// As that instruction set spells it.
    pub name: &'static str,
    key: OnceLock<String>,
}

impl Mnemonic {
    /// The opcode with a number in an encoding such as `sop2`.
    pub(crate) fn find(isa: &Isa, encoding: &'static str, number: u32) -> Option<&'static Self> {
        type Column = FxHashMap<(&'static str, u32), Mnemonic>;
        static COLUMNS: [OnceLock<Column>; Isa::ALL.len()] =
            [const { OnceLock::new() }; Isa::ALL.len()];
        let cell = |row: &'static str| {
            let mut fields = row.split_ascii_whitespace();
            let (encoding, name) = (fields.next()?, fields.next()?);
            let number = u32::from_str_radix(fields.nth(isa.index)?, 16).ok()?;
            Some(((encoding, number), Self { name, key: OnceLock::new() }))
        };
        let rows = || OPCODES.lines().filter(|line| !line.starts_with('#'));
        COLUMNS[isa.index]
            .get_or_init(|| rows().filter_map(cell).collect())
            .get(&(encoding, number))
    }

    /// The name that the tables of meanings know it by.
    pub(crate) fn key(&self) -> &str {
        self.key.get_or_init(|| {
            let respell = |name: String, &(new, old): &(&str, &str)| match name.contains(new) {
                true => name.replace(new, old),
                false => name,
            };
            RESPELLED.iter().fold(self.name.to_owned(), respell)
        })
    }
}
