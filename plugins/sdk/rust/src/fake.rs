//! The host of a plugin that runs natively, in a unit test. It grants everything,
//! and each test's thread has its own.
//!
//! ```
//! use unstitch_sdk::{bail, fake, state, Result};
//!
//! fn set_then_fail(value: serde_json::Value) -> Result<()> {
//!     state::set("key", &value)?;
//!     bail!("no")
//! }
//!
//! fake::with(|host| host.state.insert("key".into(), "1".into()));
//! assert_eq!(fake::call(set_then_fail, "{}"), Err("no".into()));
//! assert_eq!(fake::with(|host| host.state["key"].clone()), "1");
//! ```

use crate::http::{Request, Response};
use crate::{tool, Level, Result};
use serde::{de::DeserializeOwned, Serialize};
use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};

/// What a tool can read, and what it has done.
#[derive(Default)]
pub struct Host {
    /// JSON text by key.
    pub state: BTreeMap<String, String>,
    pub vars: BTreeMap<String, Vec<u8>>,
    pub config: BTreeMap<String, String>,
    /// The answers to the next requests. After them, each gets an empty 200.
    pub responses: VecDeque<Response>,
    /// The results of the next statements, as JSON text. After them, each gets no rows.
    pub results: VecDeque<String>,

    pub requests: Vec<Request>,
    /// Databases, with their statements as JSON text.
    pub statements: Vec<(String, String)>,
    /// Tools, with their arguments as JSON text.
    pub compensations: Vec<(String, String)>,
    /// Topics, with their texts.
    pub messages: Vec<(String, String)>,
    pub logs: Vec<(Level, String)>,

    input: Vec<u8>,
    output: String,
}

thread_local!(static HOST: RefCell<Host> = RefCell::default());

/// Sets the host up before a call, or reads it after.
pub fn with<T>(visit: impl FnOnce(&mut Host) -> T) -> T {
    HOST.with_borrow_mut(visit)
}

/// Runs a tool with JSON arguments, and returns its output or its error's text. As
/// on a real host, a call that fails keeps none of its state, variables and
/// messages, and its requests stand.
pub fn call<A: DeserializeOwned, R: Serialize + 'static>(
    run: fn(A) -> Result<R>,
    args: &str,
) -> Result<String, String> {
    let before = with(|host| {
        host.input = args.into();
        (host.state.clone(), host.vars.clone(), host.messages.clone())
    });
    let status = tool::serve(|input| tool::call(run, input));
    with(|host| {
        let output = std::mem::take(&mut host.output);
        if status == 0 {
            return Ok(output);
        }
        (host.state, host.vars, host.messages) = before;
        Err(output)
    })
}

pub(crate) mod host {
    use super::{with, Level, Request, Response};

    pub use succeed as fail;

    fn text(bytes: &[u8]) -> String {
        String::from_utf8_lossy(bytes).into_owned()
    }

    pub fn begin() -> Vec<u8> {
        with(|host| host.input.clone())
    }

    pub fn succeed(output: &str) {
        with(|host| host.output = output.into())
    }

    pub fn config_get(key: &str) -> Option<Vec<u8>> {
        with(|host| host.config.get(key).cloned().map(Vec::from))
    }

    pub fn var_get(name: &str) -> Option<Vec<u8>> {
        with(|host| host.vars.get(name).cloned())
    }

    pub fn var_set(name: &str, value: Option<&[u8]>) {
        with(|host| match value {
            Some(value) => host.vars.insert(name.into(), value.into()),
            None => host.vars.remove(name),
        });
    }

    pub fn state_get(key: &str) -> Option<Vec<u8>> {
        with(|host| host.state.get(key).cloned().map(Vec::from))
    }

    pub fn state_set(key: &str, value: &[u8]) {
        with(|host| host.state.insert(key.into(), text(value)));
    }

    pub fn state_delete(key: &str) {
        with(|host| host.state.remove(key));
    }

    pub fn state_keys() -> Vec<String> {
        with(|host| host.state.keys().cloned().collect())
    }

    pub fn compensate_with(tool: &str, args: &[u8]) {
        with(|host| host.compensations.push((tool.into(), text(args))))
    }

    pub fn message_send(topic: &str, text: &str) {
        with(|host| host.messages.push((topic.into(), text.into())))
    }

    pub fn database_query(name: &str, statement: &[u8]) -> Vec<u8> {
        with(|host| {
            host.statements.push((name.into(), text(statement)));
            host.results.pop_front().unwrap_or("{}".into()).into()
        })
    }

    pub fn database_execute(name: &str, statement: &[u8]) -> Vec<u8> {
        database_query(name, statement)
    }

    pub fn http_request(request: &Request) -> Response {
        with(|host| {
            host.requests.push(request.clone());
            host.responses.pop_front().unwrap_or(Response {
                status: 200,
                ..Response::default()
            })
        })
    }

    pub fn log(level: Level, message: &str) {
        with(|host| host.logs.push((level, message.into())))
    }
}
