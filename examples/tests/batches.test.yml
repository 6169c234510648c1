program: ../batches.smeltr
tests:
  - name: each reading that has a value becomes a record
    send-file: ../batches.jsonl
    expect:
      - '{"sensor":"north.door","at":"2026-01-05T07:59:58.500000Z","celsius":-12.0,"alarm":"thawing"}'
      - '{"sensor":"north.back","at":"2026-01-05T07:59:59.750000Z","celsius":-18.3}'
      - '{"sensor":"south.back","at":"2026-01-05T08:01:02.000000Z","celsius":-20.0}'
