//! `hipGraphMemcpyNodeGetParams`, on a node that fills a 3D array.

use crate::prelude::*;

/// What to do with a node, given the copy that it was made from.
type Section = fn(hipGraphNode_t, &Upload);

pub(super) fn cases(area: &mut Area) {
    let sections: [(&str, Section); 5] = [
        ("of_null_node", |_, upload| refuses(null_mut(), &mut upload.params())),
        ("of_unset_node", |_, upload| refuses(hipGraphNode_t::default(), &mut upload.params())),
        ("into_null", |node, _| refuses(node, null_mut())),
        ("as_added", gives_back),
        ("as_set", |node, _| {
            let smaller = Upload::new(8);
            ok!(hipGraphMemcpyNodeSetParams(node, &smaller.params()));
            gives_back(node, &smaller);
        }),
    ];
    area.cases("memcpy_node_params", sections, |section| {
        let upload = Upload::new(10);
        let graph = Graph::create();
        section(graph.add_memcpy(&[], &upload.params()), &upload);
    })
    .uses(Feature::Images);
}

/// A cube of integers on the host, and an array to take it.
struct Upload {
    side: usize,
    values: Vec<i32>,
    array: Array,
}

impl Upload {
    fn new(side: usize) -> Upload {
        let format = call!(hipCreateChannelDesc(32, 0, 0, 0, hipChannelFormatKindSigned));
        let array = Array::new_3d(format, extent(side, side, side), hipArrayDefault);
        Upload { side, values: (0..).take(side.pow(3)).collect(), array }
    }

    fn params(&self) -> hipMemcpy3DParms {
        let (side, ptr) = (self.side, self.values.as_ptr().cast_mut().cast());
        hipMemcpy3DParms {
            srcPtr: hipPitchedPtr { ptr, pitch: side * size_of::<i32>(), xsize: side, ysize: side },
            dstArray: self.array.0,
            extent: extent(side, side, side),
            kind: hipMemcpyHostToDevice,
            ..Default::default()
        }
    }
}

fn refuses(node: hipGraphNode_t, params: *mut hipMemcpy3DParms) {
    expect!(hipErrorInvalidValue, hipGraphMemcpyNodeGetParams(node, params));
}

fn gives_back(node: hipGraphNode_t, upload: &Upload) {
    let params = out!(|params| hipGraphMemcpyNodeGetParams(node, params));
    let mut expected = upload.params();
    if !runtime().is_rocm() {
        // CUDA does not keep this width, which no copy uses.
        expected.srcPtr.xsize = params.srcPtr.xsize;
    }
    check_eq!(params, expected, "the node has the parameters that it was given");
}
