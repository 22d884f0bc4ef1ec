//! The Rust guest of the benchmark, on Extism's own PDK.

use extism_pdk::{plugin_fn, var, FnResult, Json};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct CountArgs {
    key: String,
}

/// Adds one to a variable.
#[plugin_fn]
pub fn count(Json(args): Json<CountArgs>) -> FnResult<String> {
    let stored: Option<String> = var::get(&args.key)?;
    let next = (stored.map_or(Ok(0), |n| n.parse::<u64>())? + 1).to_string();
    var::set(&args.key, &next)?;
    Ok(next)
}
