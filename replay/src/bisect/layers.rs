//! Names the library that carries a change, by replaying on mixes of two runtimes.

use anyhow::Result;
use hiptape_runtimes::{Error, Layer};

use super::result::Layers;
use crate::contrast::{self, Behaviour};
use crate::finding::Contrast;
use crate::replayer::{Progress, Replayer, Target};

/// ROCr goes first, since HIP runs over another ROCr far more often than over another comgr.
const SWAPS: [Layer; 3] = [Layer::Rocr, Layer::Comgr, Layer::Hip];

/// Swaps one library at a time, each way, until only one is left that always brings its release's
/// behaviour with it.
pub(super) fn of(
    replayer: &Replayer,
    sides: [&Behaviour; 2],
    difference: &Contrast,
    progress: &dyn Fn(Progress<'_>),
) -> Result<Layers> {
    let runtimes = sides.map(|side| &side.target.runtime);
    let builds = runtimes.map(|runtime| runtime.builds());
    let id = |side: usize, layer| builds[side].iter().find(|it| it.layer == layer).map(|it| &it.id);
    let (mut suspects, same): (Vec<_>, Vec<_>) =
        Layer::ALL.iter().partition(|&&it| id(0, it) != id(1, it));
    let mut evidence: Vec<_> =
        same.iter().map(|layer: &Layer| format!("both have the same {layer}")).collect();
    for (layer, base) in SWAPS.into_iter().flat_map(|layer| [(layer, 0), (layer, 1)]) {
        if suspects.len() < 2 || !suspects.contains(&layer) {
            continue;
        }
        let like = runtimes[base]
            .with_layer(layer, runtimes[1 - base])
            .map_err(Into::into)
            .and_then(|runtime| {
                let target = Target { runtime, device: sides[base].target.device.clone() };
                behaves_as(replayer, sides, &target, difference, progress)
            });
        let [name, donor] = [base, 1 - base].map(|side| runtimes[side].name());
        let outcome = match like {
            Ok(Some(side)) => {
                suspects.retain(|&it| (it == layer) == (side != base));
                format!("behaves as {}", runtimes[side].name())
            }
            Ok(None) => "behaves as neither".to_owned(),
            Err(error) => match error.downcast_ref() {
                Some(Error::Interrupted(_)) => return Err(error),
                Some(Error::CannotMix { cause, .. }) => format!("does not link: {cause}"),
                _ => format!(
                    "does not run: {}",
                    error.root_cause().to_string().lines().next().unwrap_or_default()
                ),
            },
        };
        evidence.push(format!("{name} with the {layer} of {donor} {outcome}"));
    }
    let names: Vec<_> = suspects.iter().map(Layer::to_string).collect();
    let is_narrowed = (1..Layer::ALL.len()).contains(&names.len());
    Ok(Layers { carrier: is_narrowed.then(|| names.join(" or ")), evidence })
}

/// The side whose behaviour a mix has: it shows the difference against the other.
fn behaves_as(
    replayer: &Replayer,
    sides: [&Behaviour; 2],
    mix: &Target,
    wanted: &Contrast,
    progress: &dyn Fn(Progress<'_>),
) -> Result<Option<usize>> {
    let mix = Behaviour::of(replayer, mix, None, progress)?;
    let is_wanted = |it: &Contrast| match wanted.leak {
        Some(_) => contrast::is_same_leak(it, wanted),
        None => (it.call, it.kind, &it.field) == (wanted.call, wanted.kind, &wanted.field),
    };
    let counts = |call| wanted.leak.is_some() || call == wanted.call;
    let mut differs_from = [false; 2];
    for (differs, pair) in differs_from.iter_mut().zip([[sides[0], &mix], [&mix, sides[1]]]) {
        *differs =
            contrast::between(replayer, pair, &counts, progress)?.differences.iter().any(is_wanted);
    }
    Ok((differs_from[0] != differs_from[1]).then_some(usize::from(differs_from[0])))
}
