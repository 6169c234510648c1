# Warms its windows from the history of a JetStream stream, and then goes on live. `run` beside it shows the whole course.
lvc:
  - "grid.>"

import:
  streams:
    - servers:
        env: "METERS_URL"
      stream: "METERS"
      subject: "meter.*.watts"
      consumer: "grid-summary"
      catch-up: true

export:
  servers:
    env: "GRID_URL"
  origin-header: true
  replay-header: true
  export: ["grid.>", "meter.*.watts.bar.*"]

on:
  - sub: "meter.*.watts"
    name: mean
    form: [publish!, "grid.mean", [moving-avg, 4, payload-float]]

  # In history, a bar closes by the times at which its readings were stored.
  - sub: "meter.*.watts"
    name: bars
    form: [bar!, :ms, 1000, payload-float]

  # An overload in the past is worth recording, and only one in the present is worth an alarm.
  - sub: "meter.*.watts"
    name: overloads
    form:
      - when
      - [>, payload-float, 900]
      - [if, replaying?, [publish!, "grid.past-overload", payload], [publish!, "grid.alarm", payload]]
