program: ../firewall.smeltr
input: text
tables: {zones: ../zones.csv}
tests:
  - name: traffic within a zone is dropped, and a damaged line is kept
    send-file: ../firewall.log
    expect:
      - '{"action":"deny","proto":"tcp","src":{"ip":"203.0.113.9","port":51544,"zone":"outside"},"dst":{"ip":"10.20.0.4","port":502,"zone":"plant"},"flow":"1:O+1c65zZVH9s0rHTewGauv1I7cE=","rule":"no modbus from outside"}'
      - '{"action":"allow","proto":"tcp","src":{"ip":"10.1.0.7","port":40222,"zone":"office"},"dst":{"ip":"10.20.0.4","port":443,"zone":"plant"},"flow":"1:VQvfZpYMmPub1ABl9aeBQgonEO8="}'
      - '{"_raw":"action=deny proto=tcp src.ip=203.0.113.9 rule=\"cut sho","damaged":"Unparsable"}'
