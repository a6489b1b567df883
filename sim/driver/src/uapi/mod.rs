//! The kernel's interface to user space, under the kernel's own names.
//!
//! A structure may stop after the last field that the simulator uses. A test checks every number
//! and field against the kernel's headers.
#![allow(non_camel_case_types)]

mod declare;
pub(crate) mod drm;
pub(crate) mod kfd;

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::{drm, kfd};

    #[test]
    fn every_number_and_field_is_as_in_the_kernels_headers() {
        let root = hiptape_runtimes::fetch_debian_packages("forky", &["linux-libc-dev"]).unwrap();
        let mut source = String::from(
            "#include <stddef.h>\n#include <drm/amdgpu_drm.h>\n\
             #include <linux/kfd_ioctl.h>\n#include <linux/kfd_sysfs.h>\n",
        );
        for claim in [kfd::claims(), drm::claims()].concat() {
            source += &format!("_Static_assert({claim}, \"{claim}\");\n");
        }
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("claims.c");
        fs::write(&file, source).unwrap();
        let mut compiler = Command::new("cc");
        compiler.arg("-fsyntax-only").arg("-I").arg(root.join("usr/include")).arg(file);
        let output = compiler.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
