//! Users' bytes as the page is given them.

use data_encoding::BASE64;
use jackfield_formats::Format;
use jackfield_limits::DECODED_PAYLOAD_BYTES;
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Payload {
    #[serde(rename = "payload")]
    text: String,
    size: usize,
    /// Whether the text is only its start.
    is_cut: bool,
    /// What to copy, if the console has all the bytes and the text does not give them back.
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<String>,
}

impl Payload {
    /// `kept` is a payload of `size` bytes, or its start. A whole one that is valid in `format` is shown as JSON.
    pub fn new(kept: &[u8], size: usize, format: Option<&Format>) -> Self {
        let is_whole = kept.len() == size;
        let json = format.filter(|_| is_whole).and_then(|format| format.to_json(kept).ok());
        let (text, is_cut, is_exact) = match json {
            Some(mut json) => {
                let is_cut = json.len() > DECODED_PAYLOAD_BYTES;
                json.truncate(json.floor_char_boundary(DECODED_PAYLOAD_BYTES));
                (json, is_cut, !is_cut)
            }
            None => (text(kept), !is_whole, str::from_utf8(kept).is_ok()),
        };
        Self { text, size, is_cut, base64: (is_whole && !is_exact).then(|| BASE64.encode(kept)) }
    }

    /// Only as much as `most` bytes of its text, and nothing to copy.
    pub fn shortened(mut self, most: usize) -> Self {
        let is_cut = self.is_cut || self.text.len() > most;
        self.text.truncate(self.text.floor_char_boundary(most));
        Self { is_cut, base64: None, ..self }
    }
}

/// Bytes that are not UTF-8 are shown as `\xNN`.
pub fn text(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}
