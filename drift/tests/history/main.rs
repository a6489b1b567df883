//! Reads small made-up snapshot folders, and the project's own.

mod comparing;
mod folder;
mod impact;
mod known;
mod page;
mod reviewing;
mod setups;
