//! Execution contexts, which give their streams a part of the device's compute units.

use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.group(all).needs(&["hipGreenCtxCreate"]);
}

fn all(area: &mut Area) {
    area.case("of_the_device", of_the_device);
    area.case("runs_on_a_part_of_the_device", runs_on_a_part_of_the_device);
    area.case("splits_by_count", splits_by_count);
    area.case("orders_work_by_events", orders_work_by_events);
    area.case("stream_outlives_it", stream_outlives_it);
}

/// A context on a part of device 0.
struct Green(hipExecutionCtx_t);

impl Drop for Green {
    fn drop(&mut self) {
        expect!(hipSuccess, hipExecutionCtxDestroy(self.0));
    }
}

impl Green {
    #[track_caller]
    fn on(mut part: hipDevResource) -> Green {
        let description = out!(|made| hipDevResourceGenerateDesc(made, &mut part, 1));
        Green(out!(|context| hipGreenCtxCreate(context, description, 0, 0)))
    }

    #[track_caller]
    fn stream(&self) -> Stream {
        Stream(out!(|stream| hipExecutionCtxStreamCreate(stream, self.0, hipStreamNonBlocking, 0)))
    }
}

#[track_caller]
fn whole_device() -> hipDevResource {
    out!(|resource| hipDeviceGetDevResource(0, resource, hipDevResourceTypeSm))
}

fn units(resource: hipDevResource) -> hipDevSmResource {
    // SAFETY: each resource here is of compute units.
    unsafe { resource.u.sm }
}

/// All of the device's compute units, as the one group of a split.
#[track_caller]
fn one_group() -> hipDevResource {
    let (whole, mut any_size) = (whole_device(), hipDevSmResourceGroupParams::default());
    out!(|group| hipDevSmResourceSplit(group, 1, &whole, null_mut(), 0, &mut any_size))
}

fn of_the_device() {
    let context = out!(|context| hipDeviceGetExecutionCtx(context, 0));
    check_eq!(out!(|device| hipExecutionCtxGetDevice(device, context)), 0, "it is on its device");
    let own = out!(|own| hipExecutionCtxGetDevResource(context, own, hipDevResourceTypeSm));
    check_eq!(units(own).smCount, units(whole_device()).smCount, "it has every compute unit");
    ok!(hipExecutionCtxSynchronize(context));
    refused!(hipExecutionCtxDestroy(context));
}

fn runs_on_a_part_of_the_device() {
    let (fill, part) = (Kernel::register("basic", c"fill"), one_group());
    let (context, memory) = (Green::on(part), DeviceBuffer::<i32>::zeroed(4));
    let stream = context.stream();
    let own = out!(|own| hipStreamGetDevResource(stream.0, own, hipDevResourceTypeSm));
    check_eq!(units(own).smCount, units(part).smCount, "its stream has its compute units");
    fill.launch(1, 4, stream.0, &args![memory.ptr(), 7]);
    ok!(hipExecutionCtxSynchronize(context.0));
    check_eq!(memory.read(), [7; 4], "waiting for it waits for its stream");
}

fn splits_by_count() {
    let (whole, mut groups) = (whole_device(), 1);
    let (part, rest) =
        out!(|part, rest| hipDevSmResourceSplitByCount(part, &mut groups, &whole, rest, 0, 1));
    let [part, rest, whole] = [part, rest, whole].map(|it| units(it).smCount);
    check!(part > 0 && part + rest == whole, "the part and the rest make the whole");
}

fn orders_work_by_events() {
    let journal = Journal::create();
    let (first, second) = (Green::on(one_group()), Green::on(one_group()));
    let id = |context: &Green| out!(|id| hipExecutionCtxGetId(context.0, id));
    check!(id(&first) != id(&second), "each has an id of its own");
    let (earlier, later, event) = (first.stream(), second.stream(), Event::create());
    journal.append(1, earlier.0);
    ok!(hipExecutionCtxRecordEvent(first.0, event.0));
    ok!(hipExecutionCtxWaitEvent(second.0, event.0));
    journal.append(2, later.0);
    later.synchronize();
    check_eq!(journal.take(), 12, "the second context's work follows the first's");
}

fn stream_outlives_it() {
    let context = Green::on(one_group());
    let stream = context.stream();
    drop(context);
    refused!(hipStreamSynchronize(stream.0));
}
