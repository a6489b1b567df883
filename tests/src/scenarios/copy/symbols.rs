//! Device variables, which a program knows by their host addresses.

use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("symbols_reach_kernels", symbols_reach_kernels);
    area.case("symbol_has_an_address_and_a_size", symbol_has_an_address_and_a_size);
    area.case("symbol_with_the_default_kind", symbol_with_the_default_kind)
        .deviates(ROCM, "it refuses hipMemcpyDefault");
    area.case("symbol_misused", symbol_misused);
}

fn table() -> Symbol<[i32; 4]> {
    Program::register("globals").symbol(c"table")
}

fn symbols_reach_kernels() {
    let program = Program::register("globals");
    let (table, factor) = (program.symbol::<[i32; 4]>(c"table"), program.symbol::<i32>(c"factor"));
    let scale = program.kernel(c"scale_table");
    let (stream, pinned) = (Stream::create(), HostBuffer::pinned(&[3, 0]));
    check_eq!(table.read(), [1, 2, 3, 4], "the table starts with its initial values");

    ok!(hipMemcpyToSymbol(table.ptr(), host(&[7]), 4, 8, hipMemcpyHostToDevice));
    ok!(hipMemcpyToSymbolAsync(factor.ptr(), pinned.ptr(), 4, 0, hipMemcpyHostToDevice, stream.0));
    scale.launch(1, 4, stream.0, &args![]);
    ok!(hipMemcpyFromSymbolAsync(pinned.at(1), table.ptr(), 4, 8, hipMemcpyDeviceToHost, stream.0));
    stream.synchronize();
    check_eq!(pinned[1], 21, "an element is read at its offset");
    check_eq!(table.read(), [3, 6, 21, 12], "the kernel sees both variables");
}

fn symbol_has_an_address_and_a_size() {
    let table = table();
    check_eq!(out!(|size| hipGetSymbolSize(size, table.ptr())), 16, "the table has its size");
    let address = out!(|address| hipGetSymbolAddress(address, table.ptr()));
    check_eq!(download::<i32>(address, 4), [1, 2, 3, 4], "its address serves for plain copies");
}

fn symbol_with_the_default_kind() {
    let (table, mut back) = (table(), [0]);
    expect!(hipSuccess, hipMemcpyToSymbol(table.ptr(), host(&[7]), 4, 0, hipMemcpyDefault));
    expect!(
        hipSuccess,
        hipMemcpyFromSymbol(host_mut(&mut back), table.ptr(), 4, 0, hipMemcpyDefault)
    );
    check_eq!(back, [7], "the value comes back");
}

fn symbol_misused() {
    let (table, values, up) = (table(), [7; 4], hipMemcpyHostToDevice);
    expect!(hipErrorInvalidValue, hipMemcpyToSymbol(table.ptr(), host(&values), 16, 4, up));
    expect!(
        hipErrorInvalidMemcpyDirection,
        hipMemcpyToSymbol(table.ptr(), host(&values), 16, 0, hipMemcpyDeviceToHost)
    );
    expect!(hipErrorInvalidSymbol, hipMemcpyToSymbol(host(&[0]), host(&values), 4, 0, up));
    check_eq!(table.read(), [1, 2, 3, 4], "a refused copy moves nothing");
}
