program: ../trades.smeltr
tables: {sectors: ../sectors.csv}
tests:
  - name: an odd lot is dropped, and a bad price is tagged
    send-file: ../trades.jsonl
    expect:
      - '{"sym":"ACME","price":187.5,"size":200,"at":"2026-01-05T10:30:00.000000Z","sector":"industry","notional":37500.0,"venue":"XNYS"}'
      - '{"sym":"BOLT","price":18.75,"size":1000,"at":"2026-01-05T10:30:01.000000Z","sector":"industry","notional":18750.0}'
      - '{"sym":"ZINC","price":4.0,"size":500,"at":"2026-01-05T10:30:02.000000Z","sector":"other","notional":2000.0}'
      - '{"sym":"CORN","size":300,"at":"2026-01-05T10:30:03.000000Z","sector":"food","smeltr":{"exception":{"pipeline":"trades.smeltr","exceptions":[{"kind":"UnparsableField","message":"price is \"n/a\", which could not convert to f64"}]}}}'
