//! Copies uap-core's user-agent rules to the build directory, for `parseUserAgent` to embed.
//!
//! The `ua-parser` package ships them but its API does not expose them, so Cargo is asked where it is.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=Cargo.toml");
    let output = Command::new(env::var("CARGO")?)
        .args(["metadata", "--format-version", "1", "--locked", "--filter-platform", &env::var("TARGET")?])
        .output()?;
    if !output.status.success() {
        return Err(format!("cargo metadata failed: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    let manifest = metadata["packages"]
        .as_array()
        .and_then(|packages| packages.iter().find(|package| package["name"] == "ua-parser"))
        .and_then(|package| package["manifest_path"].as_str())
        .ok_or("cargo metadata does not list ua-parser")?;
    let rules = fs::read(Path::new(manifest).with_file_name("uap-core").join("regexes.yaml"))?;
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("user_agents.yaml"), rules)?)
}
