//! Copies uap-core's user-agent rules to the build directory, for `parseUserAgent` to embed.
//!
//! The `ua-parser` package ships them but its API does not expose them, so Cargo is asked where it is.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// This package's own manifest will not do, since once packaged it names others that may be in no registry.
const PROBE: &str = r#"
package = { name = "probe", edition = "2024" }
lib.path = "none.rs"
dependencies.ua-parser = "=0.2.2"
workspace = {}
"#;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=Cargo.toml");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("Cargo.toml"), PROBE)?;
    let output = Command::new(env::var("CARGO")?)
        .args(["metadata", "--format-version", "1", "--offline", "--filter-platform", &env::var("TARGET")?])
        .arg("--manifest-path")
        .arg(out.join("Cargo.toml"))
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
    Ok(fs::write(out.join("user_agents.yaml"), rules)?)
}
