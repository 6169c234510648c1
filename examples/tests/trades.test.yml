rules: ../trades.edn
tests:
  - name: turnover is by sector, over one minute
    send:
      - 'trades|{"sym":"ACME","price":10,"size":200}'
      - 'trades|{"sym":"BOLT","price":5,"size":100}'
      - "@60001"
      - 'trades|{"sym":"BOLT","price":4,"size":100}'
    expect:
      - 'trades.enriched|{"sym":"ACME","price":10.0,"size":200,"sector":"industry","notional":2000.0}'
      - "turnover.industry|2000.00"
      - 'trades.enriched|{"sym":"BOLT","price":5.0,"size":100,"sector":"industry","notional":500.0}'
      - "turnover.industry|2500.00"
      - 'trades.enriched|{"sym":"BOLT","price":4.0,"size":100,"sector":"industry","notional":400.0}'
      - "turnover.industry|400.00"

  - name: a trade that cannot be read is a dead letter
    send: ['trades|{"sym":"CORN","price":"n/a","size":300}']
    expect:
      - 'trades.dead|{"sym":"CORN","size":300,"sector":"food","smeltr":{"exception":{"route":"enrich","pipeline":"trades.smeltr","exceptions":[{"kind":"UnparsableField","message":"price is \"n/a\", which could not convert to f64"}]}}}'
