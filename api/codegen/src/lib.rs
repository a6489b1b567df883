//! Generates the API model from AMD's headers and the overlay.
