//! The environment variables with which a user changes what HIP and ROCr do.
//!
//! The recorder stores them, a replay restores them, and the suite clears them.

use std::env;

/// How the names of the switches of HIP, ROCclr, ROCr and comgr start.
const FAMILIES: [&str; 10] = [
    "AMD_",
    "DEBUG_CLR_",
    "DEBUG_HIP_",
    "DEBUG_HIPRTC_",
    "GPU_",
    "HIP_",
    "HIPRTC_",
    "HSA_",
    "HSAKMT_",
    "ROC_",
];

/// The variables of those families that say which GPUs the machine has, or how to reach them.
const OF_THE_MACHINE: [&str; 5] = [
    "GPU_DEVICE_ORDINAL",
    "HIP_VISIBLE_DEVICES",
    "HSA_ENABLE_DXG_DETECTION",
    "HSA_OVERRIDE_CPU_AFFINITY_DEBUG",
    "HSA_OVERRIDE_GFX_VERSION",
];

/// Words in the name of a variable that may be a secret. Other software uses these prefixes too.
const SECRET: [&str; 11] = [
    "ACCOUNT", "AUTH", "ID", "KEY", "LICENSE", "PASS", "PASSWD", "PASSWORD", "PIN", "SECRET",
    "TOKEN",
];

/// Words in the name of a switch that only makes the runtime print, or write files.
const OUTPUT: [&str; 5] = ["DUMP", "LOG", "PRINT", "SAVE", "VERBOSE"];

/// Whether a variable belongs to the runtime and does not describe the machine.
pub fn is_switch(name: &str) -> bool {
    FAMILIES.iter().any(|family| name.starts_with(family))
        && !OF_THE_MACHINE.iter().any(|kept| name.starts_with(kept))
}

/// Whether a switch may be stored on a tape, and taken from one.
///
/// Only a short number or a truth value may. So no secret or path leaves the machine, and no tape
/// makes a runtime load a library or write a file.
pub fn is_portable(name: &str, value: &str) -> bool {
    let is_word = |word: &str| {
        word.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
            && !SECRET.contains(&word)
            && !OUTPUT.contains(&word)
    };
    let is_number = match value.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).is_ok(),
        None => value.parse::<i64>().is_ok(),
    };
    let is_truth = ["true", "false", "on", "off"].iter().any(|it| value.eq_ignore_ascii_case(it));
    is_switch(name)
        && name.len() <= 80
        && name.split('_').all(is_word)
        && (is_number && value.len() <= 12 || is_truth)
}

/// This process's [portable](is_portable) switches, by name.
pub fn current() -> Vec<(String, String)> {
    let mut switches: Vec<_> = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(name, value)| is_portable(name, value))
        .collect();
    switches.sort();
    switches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_changes_behaviour_is_portable() {
        for (name, value) in [
            ("DEBUG_HIP_7_PREVIEW", "1"),
            ("HIP_LAUNCH_BLOCKING", "true"),
            ("GPU_PINNED_XFER_SIZE", "32"),
            ("ROC_GLOBAL_CU_MASK", "0xff"),
            ("HSA_XNACK", "0"),
        ] {
            assert!(is_portable(name, value), "{name}");
        }
    }

    #[test]
    fn secrets_paths_output_and_the_machine_are_not() {
        for (name, value) in [
            ("AMD_API_KEY", "1234"),
            ("GPU_CLOUD", "hunter2"),
            ("HSA_TOOLS_LIB", "/tmp/tool.so"),
            ("GPU_DUMP_CODE_OBJECT", "1"),
            ("HIP_VISIBLE_DEVICES", "1"),
            ("HSA_OVERRIDE_GFX_VERSION_1", "11"),
            ("HIP_A=B", "1"),
            ("HIPTAPE_SIM_GPUS", "2"),
            ("LD_BIND_NOW", "1"),
        ] {
            assert!(!is_portable(name, value), "{name}");
        }
    }
}
