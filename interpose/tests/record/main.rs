//! Tests of the recorder, with real programs on real runtimes over the simulated GPU.

mod clients;
mod data;
mod invisible;
mod library;
mod processes;
mod routes;
mod support;
mod survival;
