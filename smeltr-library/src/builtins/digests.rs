//! Digests, in hex.

use data_encoding::HEXLOWER;
use jackfield_runtime_abi::abi::{Any, Str};
use jackfield_runtime_abi::{Context, Fault, Value, View};
use sha2::Digest;

family! {
    /// Each gives lowercase hex. Text is digested as UTF-8.
    "Digests";

    /// MD5, which is fit for finding repeats but not for security.
    md5(value) {
        (STR) -> STR = call!(md5(value: Any) -> Str, Pure);
        (BYTES) -> STR = call!(md5(value: Any) -> Str, Pure);
    } [
        r#""jack".md5()"# => r#""4ff9fc6e4e5d5f590c4f2134a8cc96d1""#,
    ]

    /// SHA-1.
    sha1(value) {
        (STR) -> STR = call!(sha1(value: Any) -> Str, Pure);
        (BYTES) -> STR = call!(sha1(value: Any) -> Str, Pure);
    } [
        r#""jack".encode("utf-8").sha1()"# => r#""596727c8a0ea4db3ba2ceceedccbacd3d7b371b8""#,
    ]

    /// SHA-256.
    sha256(value) {
        (STR) -> STR = call!(sha256(value: Any) -> Str, Pure);
        (BYTES) -> STR = call!(sha256(value: Any) -> Str, Pure);
    } [
        r#""jack".sha256()"# => r#""31611159e7e6ff7843ea4627745e89225fc866621cfcfdbd40871af4413747cc""#,
    ]

    /// SHA-512.
    sha512(value) {
        (STR) -> STR = call!(sha512(value: Any) -> Str, Pure);
        (BYTES) -> STR = call!(sha512(value: Any) -> Str, Pure);
    } [
        r#""jack".sha512().slice(-11)"# => r#""2f6256f5b92""#,
    ]
}

/// The bytes of text or of a bytes value. Any other value has none.
pub(super) fn content(value: Value<'_>) -> &[u8] {
    match value.view() {
        View::Str(text) => text.as_bytes(),
        View::Bytes(bytes) => bytes,
        _ => &[],
    }
}

fn digest<'m, D: Digest>(cx: &mut Context<'m>, value: Value<'m>) -> Result<&'m str, Fault> {
    let bytes = content(value);
    cx.charge(bytes.len());
    let digest = D::digest(bytes);
    Ok(HEXLOWER.encode_mut_str(&digest, cx.arena().filled(digest.len() * 2, 0)?))
}

fn md5<'m>(cx: &mut Context<'m>, value: Value<'m>) -> Result<&'m str, Fault> {
    digest::<md5::Md5>(cx, value)
}

fn sha1<'m>(cx: &mut Context<'m>, value: Value<'m>) -> Result<&'m str, Fault> {
    digest::<sha1::Sha1>(cx, value)
}

fn sha256<'m>(cx: &mut Context<'m>, value: Value<'m>) -> Result<&'m str, Fault> {
    digest::<sha2::Sha256>(cx, value)
}

fn sha512<'m>(cx: &mut Context<'m>, value: Value<'m>) -> Result<&'m str, Fault> {
    digest::<sha2::Sha512>(cx, value)
}
