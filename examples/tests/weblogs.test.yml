program: ../weblogs.smeltr
input: text
tests:
  - name: health checks are dropped, and a stray line is tagged
    send-file: ../weblogs.log
    expect:
      - '{"at":"2026-01-05T08:14:07.000000Z","network":"198.51.100.0/24","method":"GET","path":"/shop/red kettle","status":200,"bytes":5120,"referrer":"news.example.org","browser":"Firefox"}'
      - '{"at":"2026-01-05T08:14:11.000000Z","network":"203.0.113.0/24","method":"POST","path":"/api/orders","status":503,"bytes":0,"browser":"curl"}'
      - '{"_raw":"worker 3 restarted","smeltr":{"exception":{"pipeline":"weblogs.smeltr","exceptions":[{"step":"code","kind":"Unparsable","message":"grok: no pattern matches, at \"worker 3 restarted\""}]}}}'
