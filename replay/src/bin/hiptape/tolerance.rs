//! The options that let data differ a little.

use hiptape_trace::diff::{Float, Tolerance};

/// How far data may differ. By default it may not.
#[derive(Clone, clap::Args)]
pub(crate) struct ToleranceOptions {
    /// Read data as floating-point numbers, which may differ by this part of their size
    #[arg(long, value_name = "RELATIVE", value_parser = parse_bound)]
    tolerance: Option<f64>,
    /// Read data as floating-point numbers, which may differ by this much
    #[arg(long, value_name = "ABSOLUTE", value_parser = parse_bound)]
    absolute_tolerance: Option<f64>,
    /// The type of those numbers: f16, bf16, f32 or f64
    #[arg(long, value_name = "TYPE", default_value = "f32")]
    float: Float,
}

impl ToleranceOptions {
    pub(crate) fn resolve(&self) -> Option<Tolerance> {
        self.tolerance.or(self.absolute_tolerance).map(|_| Tolerance {
            float: self.float,
            relative: self.tolerance.unwrap_or(0.0),
            absolute: self.absolute_tolerance.unwrap_or(0.0),
        })
    }
}

fn parse_bound(text: &str) -> Result<f64, &'static str> {
    let bound = text.parse().ok().filter(|bound: &f64| bound.is_finite() && *bound >= 0.0);
    bound.ok_or("expected a number that is not negative, such as 1e-5")
}
