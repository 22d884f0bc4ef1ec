//! The host calls of a real instance.
//!
//! These use the PDK's imports and memory, and not its `var` and `config`, which
//! cannot tell an empty value from an absent one.

use crate::http::{Request, Response};
use crate::Level;
use extism_pdk::{extism, LogLevel, ManagedMemory, Memory, MemoryHandle};
use serde::de::DeserializeOwned;

mod user {
    #[link(wasm_import_module = "extism:host/user")]
    extern "C" {
        pub fn state_get(key: u64) -> u64;
        pub fn state_set(key: u64, value: u64);
        pub fn state_delete(key: u64);
        pub fn state_keys() -> u64;
        pub fn compensate_with(tool: u64, args: u64);
        pub fn message_send(topic: u64, text: u64);
        pub fn database_query(name: u64, statement: u64) -> u64;
        pub fn database_execute(name: u64, statement: u64) -> u64;
    }
}

// Every unsafe block below calls an import with handles, which the host checks.

fn block(data: impl AsRef<[u8]>) -> Memory {
    Memory::from_bytes(data).expect("bytes need no conversion")
}

/// Copies data to a block that is freed when it is dropped.
fn give(data: impl AsRef<[u8]>) -> ManagedMemory {
    block(data).into()
}

fn take(offset: u64) -> Option<Vec<u8>> {
    (offset != 0).then(|| {
        let length = unsafe { extism::length(offset) };
        let block = ManagedMemory::new(Memory(MemoryHandle { offset, length }));
        block.0.to_vec()
    })
}

fn take_json<T: DeserializeOwned + Default>(offset: u64) -> T {
    take(offset).map_or_else(T::default, |text| {
        serde_json::from_slice(&text).expect("the host writes JSON")
    })
}

pub fn begin() -> Vec<u8> {
    // Without WASI there is no standard error, so a panic's message would be lost.
    std::panic::set_hook(Box::new(|panic| fail(&format!("the tool {panic}"))));
    extism_pdk::input_bytes()
}

pub fn succeed(output: &str) {
    block(output).set_output()
}

pub fn fail(message: &str) {
    unsafe { extism::error_set(block(message).offset()) }
}

pub fn config_get(key: &str) -> Option<Vec<u8>> {
    take(unsafe { extism::config_get(give(key).offset()) })
}

pub fn var_get(name: &str) -> Option<Vec<u8>> {
    take(unsafe { extism::var_get(give(name).offset()) })
}

pub fn var_set(name: &str, value: Option<&[u8]>) {
    let value = value.map(give);
    let handle = value.as_ref().map_or(0, ManagedMemory::offset);
    unsafe { extism::var_set(give(name).offset(), handle) }
}

pub fn state_get(key: &str) -> Option<Vec<u8>> {
    take(unsafe { user::state_get(give(key).offset()) })
}

pub fn state_set(key: &str, value: &[u8]) {
    unsafe { user::state_set(give(key).offset(), give(value).offset()) }
}

pub fn state_delete(key: &str) {
    unsafe { user::state_delete(give(key).offset()) }
}

pub fn state_keys() -> Vec<String> {
    take_json(unsafe { user::state_keys() })
}

pub fn compensate_with(tool: &str, args: &[u8]) {
    unsafe { user::compensate_with(give(tool).offset(), give(args).offset()) }
}

pub fn message_send(topic: &str, text: &str) {
    unsafe { user::message_send(give(topic).offset(), give(text).offset()) }
}

pub fn database_query(name: &str, statement: &[u8]) -> Vec<u8> {
    take(unsafe { user::database_query(give(name).offset(), give(statement).offset()) })
        .unwrap_or_default()
}

pub fn database_execute(name: &str, statement: &[u8]) -> Vec<u8> {
    take(unsafe { user::database_execute(give(name).offset(), give(statement).offset()) })
        .unwrap_or_default()
}

pub fn http_request(request: &Request) -> Response {
    let head = give(serde_json::to_vec(request).expect("a request holds only strings"));
    let body = take(unsafe { extism::http_request(head.offset(), give(&request.body).offset()) });
    Response {
        status: unsafe { extism::http_status_code() } as u16,
        headers: take_json(unsafe { extism::http_headers() }),
        body: body.unwrap_or_default(),
    }
}

pub fn log(level: Level, message: &str) {
    give(message).0.log(match level {
        Level::Debug => LogLevel::Debug,
        Level::Info => LogLevel::Info,
        Level::Warn => LogLevel::Warn,
        Level::Error => LogLevel::Error,
    })
}
