//! The program's own resources, kept alive by references.

use std::thread::sleep;
use std::time::Duration;

use crate::prelude::*;

pub(super) fn cases(area: &mut Area) {
    area.case("user_object_counts_references", counts_references).about("hipUserObjectRelease");
    area.case("user_object_moved_to_a_graph", moved_to_a_graph).about("hipGraphRetainUserObject");
    area.case("user_object_released_by_a_graph", released_by_a_graph)
        .about("hipGraphReleaseUserObject");
    area.case("user_object_kept_by_a_clone", || {
        kept_by(|graph| Graph(out!(|clone| hipGraphClone(clone, graph.0))));
    })
    .about("hipGraphClone")
    .deviates(until(6, 1), "only the original graph holds a reference");
    area.case("user_object_kept_by_an_exec", || kept_by(Graph::instantiate))
        .about("hipGraphInstantiate")
        .deviates(until(6, 1), "only the original graph holds a reference");
}

/// An object with one reference, and the count of its destructions.
struct Object(hipUserObject_t, Counter);

impl Object {
    fn create() -> Object {
        let (calls, flags) = (Counter::create(), hipUserObjectNoDestructorSync.0);
        Object(
            out!(|object| hipUserObjectCreate(
                object,
                calls.ptr(),
                Counter::HOST_FUNCTION,
                1,
                flags
            )),
            calls,
        )
    }

    /// An object whose one reference belongs to a graph.
    fn owned_by(graph: &Graph) -> Object {
        let object = Object::create();
        ok!(hipGraphRetainUserObject(graph.0, object.0, 1, hipGraphUserObjectMove.0));
        object
    }

    fn is_alive(&self) -> bool {
        self.1.get() == 0
    }

    /// The destructor may run on another thread, a little later.
    fn dies(&self) -> bool {
        (0..1000).take_while(|_| self.is_alive()).for_each(|_| sleep(Duration::from_millis(5)));
        self.1.get() == 1
    }
}

fn counts_references() {
    let object = Object::create();
    ok!(hipUserObjectRetain(object.0, 2));
    ok!(hipUserObjectRelease(object.0, 2));
    check!(object.is_alive(), "one reference keeps it");
    ok!(hipUserObjectRelease(object.0, 1));
    check!(object.dies(), "it goes with its last reference");
}

fn moved_to_a_graph() {
    let graph = Graph::create();
    let object = Object::owned_by(&graph);
    check!(object.is_alive(), "the graph keeps it");
    drop(graph);
    check!(object.dies(), "it goes with the graph");
}

fn released_by_a_graph() {
    let (graph, object) = (Graph::create(), Object::create());
    ok!(hipGraphRetainUserObject(graph.0, object.0, 1, 0));
    ok!(hipUserObjectRelease(object.0, 1));
    check!(object.is_alive(), "the graph's own reference keeps it");
    ok!(hipGraphReleaseUserObject(graph.0, object.0, 1));
    check!(object.dies(), "it goes when the graph lets go");
}

fn kept_by<Heir>(derive: impl FnOnce(&Graph) -> Heir) {
    let graph = Graph::create();
    graph.add_empty(&[]);
    let object = Object::owned_by(&graph);
    let heir = derive(&graph);
    drop(graph);
    check!(object.is_alive(), "what was made from the graph keeps it");
    drop(heir);
    check!(object.dies(), "it goes with that");
}
