//! Reads offload bundles, code objects and kernel metadata.
