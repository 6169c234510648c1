// What the playground starts with in each language.

const PRICES = "price.ACME|187.42\nprice.ACME|187.44\nprice.ACME|187.5\nprice.BOLT|42.1\n";

/** @type {Record<string, {title: string, code: string, input: string}>} */
export const SAMPLES = {
  edn: {
    title: "Rules in EDN",
    code: `; Pass a price only when it has moved by five cents.
(on "price.*"
  (-> payload-float
      (deadband 0.05)
      (publish! (subject-append "stable") :dp 2)))

; Say so when a symbol is quiet for five seconds.
(on "price.*"
  (on-silence :ms 5000
    (publish! (subject-append "stale") payload)))
`,
    input: `${PRICES}@3000\nprice.ACME|187.51\n@6000\n`,
  },
  yaml: {
    title: "Rules in YAML",
    code: `on:
  - sub: "price.*"
    thread:
      from: payload-float
      steps:
        - [deadband, 0.05]
        - [publish!, [subject-append, "stable"], :dp, 2]
`,
    input: PRICES,
  },
  json: {
    title: "Rules in JSON",
    code: `[
  ["on", "price.*",
    ["->", "payload-float",
      ["deadband", 0.05],
      ["publish!", ["subject-append", "stable"], {"dp": 2}]]]
]
`,
    input: PRICES,
  },
  smeltr: {
    title: "Smeltr, on JSON",
    code: `// Check each trade, drop odd lots, and add its value.
price: f64;
size: i64;

if (size < 100) drop();
notional = price * size;
`,
    input: `{"sym": "ACME", "price": 187.5, "size": 200}
{"sym": "BOLT", "price": 42.1, "size": 7}
{"sym": "CRUX", "price": "n/a", "size": 500}
`,
  },
  "smeltr-text": {
    title: "Smeltr, on text",
    code: `// Each line is the field _raw.
let line = kv(_raw);
door = line.door as i64;
is_open = (line.state as str) == "open";
_raw = null;
`,
    input: "door=7 state=open\ndoor=9 state=shut\n",
  },
};
