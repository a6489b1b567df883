//! Builds, embeds and extracts the preload libraries.
