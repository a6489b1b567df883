//! Streams that write words in memory, and wait for them.

use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("writes_and_waits_for_values", writes_and_waits).uses(Feature::StreamWaitValue);
    area.case("runs_a_batch_of_memory_operations", runs_a_batch)
        .needs(&["hipStreamBatchMemOp"])
        .uses(Feature::StreamWaitValue)
        .deviates(since(7, 0).until(7, 2), "it refuses every batch");
}

fn writes_and_waits() {
    const WIDE: u64 = 0x1_0000_0002;
    let journal = Journal::create();
    let [writer, waiter] = [hipStreamNonBlocking; 2].map(Stream::with_flags);
    let words = DeviceBuffer::<u64>::zeroed(2);
    let gate = journal.hold(writer.0);
    journal.append(1, writer.0);
    ok!(hipStreamWriteValue32(writer.0, words.at(0), 0b110, 0));
    ok!(hipStreamWriteValue64(writer.0, words.at(1), WIDE, 0));

    ok!(hipStreamWaitValue32(waiter.0, words.at(0), 5, hipStreamWaitValueGte, u32::MAX));
    ok!(hipStreamWaitValue32(waiter.0, words.at(0), 0b010, hipStreamWaitValueAnd, u32::MAX));
    ok!(hipStreamWaitValue64(waiter.0, words.at(1), WIDE, hipStreamWaitValueEq, u64::MAX));
    journal.append(2, waiter.0);
    expect!(hipErrorNotReady, hipStreamQuery(waiter.0));
    gate.open();
    waiter.synchronize();
    check_eq!(journal.take(), 12, "the waiter runs after the writer");
    check_eq!(words.read(), [0b110, WIDE], "both values are written");
}

fn runs_a_batch() {
    let (stream, words) = (Stream::create(), DeviceBuffer::<u32>::zeroed(2));
    let mut batch = [
        write_operation(words.at(0), 7),
        wait_operation(words.at(0), 7, hipStreamWaitValueEq),
        write_operation(words.at(1), 8),
    ];
    ok!(hipStreamBatchMemOp(stream.0, 3, batch.as_mut_ptr(), 0));
    stream.synchronize();
    check_eq!(words.read(), [7, 8], "the batch writes both words");
}
