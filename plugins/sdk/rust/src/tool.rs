//! What the `tools!` macro expands to.

use crate::{host, Result};
use schemars::{generate::SchemaSettings, JsonSchema};
use serde::{de::DeserializeOwned, Serialize};
use serde_json::{json, Value};
use std::any::Any;

/// Exports functions as tools, and a `describe` that lists them.
///
/// Each is a `fn(Args) -> Result<Output>`, and `Args` gives its schema. An output
/// that is a `String` is passed on as it is; any other is encoded as JSON. Mark a
/// tool `#[hidden]` to keep it from the model, and write `function as "name"` to
/// give it another name than its function's.
#[macro_export]
macro_rules! tools {
    (@hidden) => { false };
    (@hidden hidden) => { true };
    (@name $function:ident) => { stringify!($function) };
    (@name $function:ident $name:literal) => { $name };
    ($($(#[$flag:ident])? $function:ident $(as $name:literal)?: $description:expr),+ $(,)?) => {
        const _: () = {
            // Native builds export nothing, since a tool may share a name with the C library.
            #[cfg_attr(target_arch = "wasm32", export_name = "describe")]
            #[allow(dead_code)]
            extern "C" fn unstitch_describe() -> i32 {
                $crate::tool::serve(|_| $crate::tool::list(vec![$($crate::tool::describe(
                    $crate::tools!(@name $function $($name)?),
                    $description,
                    $crate::tools!(@hidden $($flag)?),
                    $function,
                )),+]))
            }
            $(const _: () = {
                #[cfg_attr(target_arch = "wasm32", export_name = $crate::tools!(@name $function $($name)?))]
                #[allow(dead_code)]
                extern "C" fn unstitch_run() -> i32 {
                    $crate::tool::serve(|input| $crate::tool::call($function, input))
                }
            };)+
        };
    };
}

pub fn describe<A: JsonSchema, R>(
    name: &str,
    description: &str,
    hidden: bool,
    _tool: fn(A) -> Result<R>,
) -> Value {
    // Not every model provider follows a $ref.
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<A>();
    schema.remove("title");
    json!({"name": name, "description": description, "hidden": hidden, "input_schema": schema})
}

pub fn list(tools: Vec<Value>) -> Result<String> {
    Ok(json!({ "tools": tools }).to_string())
}

pub fn call<A: DeserializeOwned, R: Serialize + 'static>(
    tool: fn(A) -> Result<R>,
    input: &[u8],
) -> Result<String> {
    let args = serde_json::from_slice(if input.is_empty() { b"{}" } else { input })
        .map_err(|err| crate::anyhow!("the arguments are not usable: {err}"))?;
    let mut output = tool(args)?;
    match (&mut output as &mut dyn Any).downcast_mut::<String>() {
        Some(text) => Ok(std::mem::take(text)),
        None => Ok(serde_json::to_string(&output)?),
    }
}

/// Serves one call, and returns the status of the export.
pub fn serve(run: impl FnOnce(&[u8]) -> Result<String>) -> i32 {
    match run(&host::begin()) {
        Ok(output) => {
            host::succeed(&output);
            0
        }
        Err(err) => {
            host::fail(&format!("{err:#}"));
            1
        }
    }
}
