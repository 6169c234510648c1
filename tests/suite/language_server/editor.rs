//! An editor, as far as the language server can tell: it frames its own messages, and counts in UTF-16.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use serde_json::{Value, json};
use url::Url;

use crate::support::{PATIENCE, jackfield};

pub struct Editor {
    pub server: Child,
    inbox: Receiver<Value>,
    /// Numbers both requests and versions.
    count: i64,
    /// By URI.
    texts: HashMap<String, (i64, String)>,
}

pub fn uri(path: &Path) -> String {
    Url::from_file_path(path.parent().unwrap().canonicalize().unwrap().join(path.file_name().unwrap()))
        .unwrap()
        .into()
}

fn read_message(output: &mut impl BufRead) -> Option<Value> {
    let header = output.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).last()?;
    let mut body = vec![0; header.strip_prefix("Content-Length: ").unwrap().parse().unwrap()];
    output.read_exact(&mut body).unwrap();
    serde_json::from_slice(&body).unwrap()
}

fn offset(text: &str, position: &Value) -> usize {
    let [line, column] = ["line", "character"].map(|key| position[key].as_u64().unwrap() as usize);
    let start: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
    start + String::from_utf16(&text[start..].encode_utf16().take(column).collect::<Vec<_>>()).unwrap().len()
}

pub fn excerpt<'t>(text: &'t str, range: &Value) -> &'t str {
    &text[offset(text, &range["start"])..offset(text, &range["end"])]
}

impl Editor {
    pub fn uninitialised() -> Self {
        let mut server = jackfield(&["lsp", "--stdio"]).stderr(Stdio::inherit()).spawn().unwrap();
        let (mut output, (sender, inbox)) = (BufReader::new(server.stdout.take().unwrap()), mpsc::channel());
        thread::spawn(move || {
            std::iter::from_fn(|| read_message(&mut output)).try_for_each(|each| sender.send(each))
        });
        Self { server, inbox, count: 0, texts: HashMap::new() }
    }

    pub fn start() -> Self {
        let mut editor = Self::uninitialised();
        let answer = editor.request("initialize", json!({"capabilities": {}}));
        assert_eq!(answer["result"]["capabilities"]["hoverProvider"], true);
        editor.notify("initialized", json!({}));
        editor
    }

    fn send(&mut self, message: Value) {
        let body = message.to_string();
        write!(self.server.stdin.as_mut().unwrap(), "Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    fn wait_for(&self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        std::iter::repeat_with(|| self.inbox.recv_timeout(PATIENCE).expect("the server answers"))
            .find(is_wanted)
            .unwrap()
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.count += 1;
        self.send(json!({"jsonrpc": "2.0", "id": self.count, "method": method, "params": params}));
        self.wait_for(|message| message["id"] == self.count)
    }

    /// Opens the document with `text`, or changes it to that.
    pub fn write(&mut self, uri: &str, text: &str) {
        self.count += 1;
        let document = json!({"uri": uri, "version": self.count, "languageId": "smeltr", "text": text});
        match self.texts.insert(uri.to_owned(), (self.count, text.to_owned())) {
            None => self.notify("textDocument/didOpen", json!({"textDocument": document})),
            Some(_) => self.notify(
                "textDocument/didChange",
                json!({"textDocument": document, "contentChanges": [{"text": text}]}),
            ),
        }
    }

    pub fn close(&mut self, uri: &str) {
        self.notify("textDocument/didClose", json!({"textDocument": {"uri": uri}}));
    }

    /// The next diagnostics of the document's latest version, each as `SEVERITY TEXT: the message's first line`.
    pub fn diagnostics(&self, uri: &str) -> Vec<String> {
        let (version, text) = &self.texts[uri];
        let published = self
            .wait_for(|message| message["params"]["uri"] == uri && message["params"]["version"] == *version);
        let line = |each: &Value| {
            let message = each["message"].as_str().unwrap().lines().next().unwrap();
            format!("{} {}: {message}", each["severity"], excerpt(text, &each["range"]))
        };
        published["params"]["diagnostics"].as_array().unwrap().iter().map(line).collect()
    }

    /// Writes `text` without its `‸`, and asks about that place.
    pub fn ask(&mut self, method: &str, uri: &str, text: &str) -> Value {
        let (before, after) = text.split_once('‸').unwrap();
        self.write(uri, &[before, after].concat());
        let column = before.rsplit('\n').next().unwrap().encode_utf16().count();
        let position = json!({"line": before.matches('\n').count(), "character": column});
        let params = json!({
            "textDocument": {"uri": uri}, "position": position, "range": {"start": position, "end": position},
            "context": {"diagnostics": []}, "options": {"tabSize": 8, "insertSpaces": false},
        });
        let answer = self.request(&format!("textDocument/{method}"), params);
        answer.get("result").unwrap_or_else(|| panic!("{answer}")).clone()
    }

    /// The document's text with `edits` made.
    pub fn edited(&self, uri: &str, edits: &[Value]) -> String {
        let (original, mut text) = (&self.texts[uri].1, self.texts[uri].1.clone());
        for edit in edits.iter().rev() {
            let [start, end] = ["start", "end"].map(|key| offset(original, &edit["range"][key]));
            text.replace_range(start..end, edit["newText"].as_str().unwrap());
        }
        text
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        _ = self.server.wait();
    }
}
