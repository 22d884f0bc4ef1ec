//! An export that knows nothing of Unstitch: it uses only Extism's PDK.

use extism_pdk::*;

#[plugin_fn]
pub fn pdk_only(Json(url): Json<String>) -> FnResult<String> {
    let calls = var::get::<u64>("calls")?.unwrap_or(0) + 1;
    var::set("calls", calls)?;
    let method = config::get("method")?.ok_or(Error::msg("no method"))?;
    info!("call {calls}");
    let response = http::request(&HttpRequest::new(url).with_method(method), Some("ping"))?;
    let (status, etag) = (response.status_code(), response.header("etag"));
    Ok(format!(
        "{status} {etag:?} {}",
        String::from_utf8(response.body())?
    ))
}
