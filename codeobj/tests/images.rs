//! Images from clang, whole and damaged.

use std::process::Command;

use hiptape_codeobj::{
    ArgumentKind, CodeObject, Error, Format, Image, Variable, image_size, write_bundle,
};

const SOURCE: &str = r#"
struct Pair { char tag; float* data; };
__attribute__((device)) int counters[3];
extern "C" __attribute__((global)) void scale(float* out, short by, Pair pair) {
    out[counters[0]] = by * *pair.data;
}
"#;

fn compile(options: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.hip"), SOURCE).unwrap();
    let status = Command::new("clang-19")
        .args(["-O1", "-nogpuinc", "-nogpulib", "--offload-device-only", "k.hip", "-o", "k.out"])
        .args(options)
        .current_dir(&folder)
        .status()
        .expect("clang-19 is installed");
    assert!(status.success());
    std::fs::read(folder.path().join("k.out")).unwrap()
}

fn size_of_prefix(bytes: &[u8]) -> Result<usize, Error> {
    image_size(|offset, buffer| {
        bytes.get(offset..offset + buffer.len()).map(|part| buffer.copy_from_slice(part)).is_some()
    })
}

#[test]
fn every_form_gives_its_size_and_its_kernels() {
    for (option, format) in [
        ("--no-gpu-bundle-output", Format::Elf),
        ("--gpu-bundle-output", Format::Bundle),
        ("--offload-compress", Format::CompressedBundle),
    ] {
        let bytes = compile(&["--offload-arch=gfx1030", "-mcode-object-version=4", option]);
        assert_eq!(size_of_prefix(&[&bytes[..], &[0xff; 64]].concat()).unwrap(), bytes.len());

        let image = Image::parse(&bytes).unwrap();
        assert_eq!(image.format(), format);
        let code = image.code_object_for("gfx1030").unwrap();
        assert_eq!(code.version(), 4);
        assert!(code.variables().unwrap().contains(&Variable { name: "counters", size: 12 }));

        let [kernel] = &code.kernels().unwrap()[..] else { panic!("one kernel") };
        let arguments: Vec<_> =
            kernel.arguments.iter().map(|it| (it.offset, it.size, it.kind)).collect();
        assert_eq!(kernel.name, "scale");
        assert_eq!(
            arguments,
            [
                (0, 8, ArgumentKind::Pointer),
                (8, 2, ArgumentKind::Value),
                (16, 16, ArgumentKind::Value)
            ]
        );
        assert_eq!(kernel.argument_bytes(), 32);
    }
}

#[test]
fn each_gpu_gets_its_own_code_before_generic_code() {
    let targets = ["gfx10-3-generic", "gfx1030", "gfx90a", "gfx942", "gfx1100", "gfx1201"];
    let bytes = compile(&[
        &format!("--offload-arch={}", targets.join(",")),
        "-mcode-object-version=6",
        "-mllvm",
        "--amdgpu-force-generic-version=1",
    ]);
    let image = Image::parse(&bytes).unwrap();
    let chosen = |gpu| image.code_object_for(gpu).and_then(|code| code.architecture());
    for target in targets {
        assert_eq!(chosen(target), Some(target));
    }
    assert_eq!(chosen("gfx1035"), Some("gfx10-3-generic"));
    assert_eq!(chosen("gfx90a:sramecc+:xnack-"), Some("gfx90a"));
    assert_eq!(chosen("gfx906"), None);
}

#[test]
fn a_written_bundle_is_what_clang_writes() {
    let bytes = compile(&["--offload-arch=gfx1030,gfx942"]);
    let image = Image::parse(&bytes).unwrap();
    assert_eq!(write_bundle(&image.entries().collect::<Vec<_>>()), bytes);
}

#[test]
fn damage_is_an_error_and_never_a_panic() {
    let read_all = |bytes: &[u8]| -> Result<(), Error> {
        size_of_prefix(bytes)?;
        Image::parse(bytes)?
            .code_objects()
            .try_for_each(|code| code.kernels().and(code.variables()).map(drop))
    };
    for option in ["--no-gpu-bundle-output", "--gpu-bundle-output", "--offload-compress"] {
        let mut bytes = compile(&["--offload-arch=gfx1030", option]);
        assert!((0..bytes.len()).all(|len| read_all(&bytes[..len]).is_err()));
        let mut refused = 0;
        for at in 0..bytes.len() {
            bytes[at] ^= 0xff;
            refused += usize::from(read_all(&bytes).is_err());
            bytes[at] ^= 0xff;
        }
        assert!(refused > 0);
    }
}

#[test]
fn sizes_past_the_limit_are_refused_before_anything_is_unpacked() {
    let header =
        [&b"CCOB\x03\0\x01\0"[..], &32u64.to_le_bytes(), &(1u64 << 40).to_le_bytes(), &[0; 8]]
            .concat();
    assert!(matches!(Image::parse(&header), Err(Error::TooLarge)));
    assert!(matches!(CodeObject::parse(&header), Err(Error::UnknownFormat)));
}
