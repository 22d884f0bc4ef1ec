//! The twin of the Go conformance plugin, without the tools that need WASI.

mod pdk;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue, Value};
use std::collections::BTreeMap;
use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};
use unstitch_sdk::{self as sdk, bail, http::Request, state, var, Result};

sdk::tools! {
    echo: "Returns the text.",
    get: "Reads a state key.",
    set: "Writes a state key.",
    delete: "Deletes a state key.",
    keys: "Lists the state keys.",
    add: "Adds one to the number at a state key, and stores the sum there or at another.",
    var_get: "Reads a variable.",
    var_set: "Writes a variable, or deletes it when there is no value.",
    config: "Reads the config.",
    log: "Logs a warning.",
    send: "Publishes a message.",
    restock: "Adds to all stock in a database, and returns it.",
    http: "Sends a request.",
    #[hidden] undo_http: "Sends a request, for compensations.",
    count: "Counts the calls that this instance has served.",
    trap: "Crashes.",
    spin as "loop": "Never returns.",
    fail: "Fails with the text.",
    recurse: "Branches for longer than any time limit.",
    grow: "Allocates memory.",
    output: "Returns so many bytes.",
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Nothing {}

#[derive(Deserialize, JsonSchema)]
struct Key {
    /// The name.
    key: String,
}

#[derive(Deserialize, JsonSchema)]
struct Text {
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Size {
    bytes: usize,
}

#[derive(Serialize)]
struct Lookup<T> {
    found: bool,
    value: T,
}

fn lookup_text(value: Option<String>) -> Result<Lookup<String>> {
    Ok(Lookup {
        found: value.is_some(),
        value: value.unwrap_or_default(),
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Then {
    Trap,
    Fail,
    Loop,
}

fn end(then: Option<Then>) -> Result<Nothing> {
    match then {
        None => Ok(Nothing {}),
        Some(Then::Trap) => panic!("trapped on purpose"),
        Some(Then::Fail) => bail!("failed on purpose"),
        Some(Then::Loop) => loop {
            black_box(());
        },
    }
}

fn echo(args: Text) -> Result<String> {
    Ok(args.text)
}

fn get(args: Key) -> Result<Lookup<Option<Box<RawValue>>>> {
    let value = state::get(&args.key)?;
    Ok(Lookup {
        found: value.is_some(),
        value,
    })
}

#[derive(Deserialize, JsonSchema)]
struct Set {
    key: String,
    value: Box<RawValue>,
    then: Option<Then>,
}

fn set(args: Set) -> Result<Nothing> {
    state::set(&args.key, &args.value)?;
    end(args.then)
}

fn delete(args: Key) -> Result<Nothing> {
    state::delete(&args.key);
    end(None)
}

fn keys(_: Nothing) -> Result<Vec<String>> {
    Ok(state::keys())
}

#[derive(Deserialize, JsonSchema)]
struct Add {
    key: String,
    to: Option<String>,
}

fn add(args: Add) -> Result<i64> {
    let sum = state::get(&args.key)?.unwrap_or(0) + 1;
    state::set(&args.to.unwrap_or(args.key), &sum)?;
    Ok(sum)
}

fn var_get(args: Key) -> Result<Lookup<String>> {
    lookup_text(var::get(&args.key).map(String::from_utf8).transpose()?)
}

#[derive(Deserialize, JsonSchema)]
struct VarSet {
    key: String,
    value: Option<String>,
    then: Option<Then>,
}

fn var_set(args: VarSet) -> Result<Nothing> {
    match args.value {
        Some(value) => var::set(&args.key, value),
        None => var::delete(&args.key),
    }
    end(args.then)
}

fn config(args: Key) -> Result<Lookup<String>> {
    lookup_text(sdk::config(&args.key))
}

fn log(args: Text) -> Result<Nothing> {
    sdk::log(sdk::Level::Warn, &args.text);
    end(None)
}

#[derive(Deserialize, JsonSchema)]
struct Message {
    topic: String,
    text: String,
    then: Option<Then>,
}

fn send(args: Message) -> Result<Nothing> {
    sdk::send_message(&args.topic, &args.text);
    end(args.then)
}

#[derive(Deserialize, JsonSchema)]
struct Restock {
    database: String,
}

fn restock(args: Restock) -> Result<Vec<Vec<Value>>> {
    sdk::database::execute(&args.database, "UPDATE products SET stock = stock + $1", &[json!(10)])?;
    Ok(sdk::database::query(&args.database, "SELECT stock FROM products ORDER BY id", &[])?.rows)
}

#[derive(Deserialize, JsonSchema)]
struct Http {
    #[serde(default)]
    method: String,
    url: String,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    body: String,
    times: Option<u32>,
    compensate: Option<Compensate>,
    save_as: Option<String>,
    then: Option<Then>,
}

#[derive(Deserialize, JsonSchema)]
struct Compensate {
    tool: String,
    args: Box<RawValue>,
}

fn http(args: Http) -> Result<Value> {
    let request = Request {
        method: args.method,
        url: args.url,
        headers: args.headers,
        body: args.body.into(),
    };
    let mut response = sdk::http::Response::default();
    for _ in 0..args.times.unwrap_or(1).max(1) {
        response = request.send();
        if let Some(compensate) = &args.compensate {
            sdk::compensate_with(&compensate.tool, &compensate.args)?;
        }
    }
    if let Some(key) = args.save_as {
        state::set(&key, &response.status)?;
    }
    end(args.then)?;
    let body = String::from_utf8(response.body)?;
    Ok(json!({"status": response.status, "headers": response.headers, "body": body}))
}

fn undo_http(args: Http) -> Result<Value> {
    http(args)
}

fn count(_: Nothing) -> Result<u32> {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    Ok(CALLS.fetch_add(1, Ordering::Relaxed) + 1)
}

fn trap(_: Nothing) -> Result<Nothing> {
    end(Some(Then::Trap))
}

fn spin(_: Nothing) -> Result<Nothing> {
    end(Some(Then::Loop))
}

fn fail(args: Text) -> Result<Nothing> {
    bail!(args.text)
}

fn recurse(_: Nothing) -> Result<u64> {
    fn branch(depth: u64) -> u64 {
        if depth < 2 {
            return depth;
        }
        black_box(branch(depth - 1)) + black_box(branch(depth - 2))
    }
    Ok(branch(black_box(100)))
}

fn grow(args: Size) -> Result<usize> {
    let held: Vec<_> = (0..args.bytes >> 20).map(|_| vec![0u8; 1 << 20]).collect();
    Ok(black_box(held).len() << 20)
}

fn output(args: Size) -> Result<String> {
    Ok("x".repeat(args.bytes))
}
