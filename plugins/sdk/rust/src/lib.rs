//! Write Unstitch plugins in Rust. This is a thin layer on Extism's PDK.
//!
//! ```
//! use schemars::JsonSchema;
//! use serde::Deserialize;
//!
//! #[derive(Deserialize, JsonSchema)]
//! struct GreetArgs {
//!     /// Who to greet.
//!     name: String,
//! }
//!
//! fn greet(args: GreetArgs) -> unstitch_sdk::Result<String> {
//!     Ok(format!("Hello, {}", args.name))
//! }
//!
//! unstitch_sdk::tools! {
//!     greet: "Greets someone.",
//! }
//! # fn main() {}
//! ```
//!
//! Each call gets a fresh instance, so statics do not last; use [`var`] or
//! [`state`]. A host call that the plugin has no grant for does not return: it
//! ends the call with an error.
//!
//! On any target but `wasm32` the host calls go to the `fake` module, for unit tests.

#[cfg(not(target_arch = "wasm32"))]
pub mod fake;
pub mod http;
#[doc(hidden)]
pub mod tool;
#[cfg(target_arch = "wasm32")]
mod wasm;

#[cfg(not(target_arch = "wasm32"))]
use fake::host;
#[cfg(target_arch = "wasm32")]
use wasm as host;

pub use anyhow::{anyhow, bail, Error, Result};

/// The agent's state, as JSON. Reading needs `state: read`, and writing `state: write`.
pub mod state {
    use crate::{host, Result};
    use serde::{de::DeserializeOwned, Serialize};

    /// Returns a key's value, or `None` when the key is absent.
    pub fn get<T: DeserializeOwned>(key: &str) -> Result<Option<T>> {
        let value = host::state_get(key).map(|text| serde_json::from_slice(&text));
        Ok(value.transpose()?)
    }

    /// Stores a value.
    pub fn set(key: &str, value: &impl Serialize) -> Result<()> {
        host::state_set(key, &serde_json::to_vec(value)?);
        Ok(())
    }

    /// Removes a key, if it exists.
    pub fn delete(key: &str) {
        host::state_delete(key)
    }

    /// Lists the keys.
    pub fn keys() -> Vec<String> {
        host::state_keys()
    }
}

/// The plugin's own variables. They need no grant, the model does not see them,
/// and they are rewound with the state.
pub mod var {
    use crate::host;

    /// Returns a variable, or `None` when it is absent.
    pub fn get(name: &str) -> Option<Vec<u8>> {
        host::var_get(name)
    }

    /// Sets a variable.
    pub fn set(name: &str, value: impl AsRef<[u8]>) {
        host::var_set(name, Some(value.as_ref()))
    }

    /// Removes a variable, if it exists.
    pub fn delete(name: &str) {
        host::var_set(name, None)
    }
}

/// Returns a value of the plugin's `config` in the manifest.
pub fn config(key: &str) -> Option<String> {
    host::config_get(key).map(|text| String::from_utf8_lossy(&text).into_owned())
}

/// Names the tool of this plugin, and its arguments, that reverse the call's latest effect.
pub fn compensate_with(tool: &str, args: &impl serde::Serialize) -> Result<()> {
    host::compensate_with(tool, &serde_json::to_vec(args)?);
    Ok(())
}

/// Publishes to other agents. The topic must be among the plugin's `topics`.
pub fn send_message(topic: &str, text: &str) {
    host::message_send(topic, text)
}

/// The databases that the plugin lists under `databases`. A statement that is refused ends the call.
pub mod database {
    use crate::{host, Result};
    use serde_json::{json, Value};

    /// What a statement gave, and how many rows it changed.
    #[derive(Debug, Default, serde::Deserialize)]
    #[serde(default)]
    pub struct Rows {
        pub columns: Vec<String>,
        pub rows: Vec<Vec<Value>>,
        /// There were more rows, or a value was cut.
        pub truncated: bool,
        pub changed: u64,
    }

    fn statement(sql: &str, params: &[Value]) -> Vec<u8> {
        json!({"sql": sql, "params": params}).to_string().into()
    }

    /// Reads a database.
    pub fn query(name: &str, sql: &str, params: &[Value]) -> Result<Rows> {
        let result = host::database_query(name, &statement(sql, params));
        Ok(serde_json::from_slice(&result)?)
    }

    /// Changes a database, in a transaction of its own. That is an effect, whose rows an operator can
    /// put back, and it stands also if the call then fails.
    pub fn execute(name: &str, sql: &str, params: &[Value]) -> Result<Rows> {
        let result = host::database_execute(name, &statement(sql, params));
        Ok(serde_json::from_slice(&result)?)
    }
}

/// How much a line of the log matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

/// Writes a line to the host's log.
pub fn log(level: Level, message: &str) {
    host::log(level, message)
}
