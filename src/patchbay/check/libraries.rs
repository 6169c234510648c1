//! The shared libraries that `extern` and `native!` name. Nothing else opens one.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use jackfield_limits::MAX_LIBRARY_BYTES;
use jackfield_runtime_abi::foreign::{SharedLibrary, Symbol};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::Loader;
use crate::diagnostics::{Cause, Diagnostic, Span};

/// Whether a load may open libraries.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum NativeCode {
    #[default]
    Refused,
    Allowed,
}

#[derive(Default)]
pub(super) struct Libraries {
    native_code: NativeCode,
    /// By real path, so that all the forms of a load get the same version.
    opened: HashMap<PathBuf, Arc<SharedLibrary>>,
}

/// A real path, and the SHA-256 of what was there.
type Version = (PathBuf, [u8; 32]);

/// The libraries that some code still holds. A reload shares those whose files have not changed.
static LOADED: Mutex<Vec<(Version, Weak<SharedLibrary>)>> = Mutex::new(Vec::new());

fn open_or_share(version: Version, contents: &[u8]) -> Result<Arc<SharedLibrary>, String> {
    let mut loaded = LOADED.lock();
    loaded.retain(|(_, library)| library.strong_count() > 0);
    let mut alike = loaded.iter().filter(|(known, _)| *known == version);
    if let Some(library) = alike.find_map(|(_, library)| library.upgrade()) {
        return Ok(library);
    }
    let library = SharedLibrary::open_trusted(&version.0, contents)?;
    loaded.push((version, Arc::downgrade(&library)));
    Ok(library)
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    match fs::metadata(path) {
        Ok(found) if !found.is_file() => Err("it is not a file".into()),
        Ok(found) if found.len() > MAX_LIBRARY_BYTES as u64 => {
            Err(format!("the file is larger than the limit of {} MiB", MAX_LIBRARY_BYTES >> 20))
        }
        _ => fs::read(path).map_err(|error| error.to_string()),
    }
}

impl Loader {
    pub fn with_native_code(mut self, native_code: NativeCode) -> Self {
        self.libraries.native_code = native_code;
        self
    }

    /// Finds the function `name` in the library `file`, for the form at `form`.
    pub(super) fn symbol(
        &mut self,
        form: Span,
        (file, file_span): (&str, Span),
        (name, name_span): (&str, Span),
    ) -> Result<Symbol, Diagnostic> {
        if self.libraries.native_code == NativeCode::Refused {
            return Err(Diagnostic::error(form, "native code loads only under `--allow-native`").caused_by(Cause::RulesEnvironment)
                .help("give that flag if you trust the library with all that this process can do; the playground never does"));
        }
        let path = self.locate(file, form);
        self.library(&path, file_span)?.symbol(name).ok_or_else(|| {
            Diagnostic::error(name_span, format!("{} has no symbol `{name}`", path.display()))
                .help("`nm -D` lists its symbols; the function must not be `static`, and in C++ must be `extern \"C\"`")
        })
    }

    fn library(&mut self, path: &Path, span: Span) -> Result<Arc<SharedLibrary>, Diagnostic> {
        let error = |why: String| {
            Diagnostic::error(span, format!("cannot load the library {}: {why}", path.display()))
        };
        let unreadable = |why| error(why).help("the path is relative to the rule file");
        let real_path = path.canonicalize().map_err(|why| unreadable(why.to_string()))?;
        if let Some(library) = self.libraries.opened.get(&real_path) {
            return Ok(Arc::clone(library));
        }
        let contents = read(&real_path).map_err(unreadable)?;
        let digest = Sha256::digest(&contents).into();
        let library = open_or_share((real_path.clone(), digest), &contents).map_err(|why| {
            error(why)
                .help("build it for this machine with `cc -shared -fPIC`, and link it with all that it calls")
        })?;
        self.sources.digests.push((path.to_owned(), digest));
        self.libraries.opened.insert(real_path, Arc::clone(&library));
        Ok(library)
    }
}
