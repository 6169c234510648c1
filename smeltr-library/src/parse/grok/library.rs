//! The built-in patterns. The first alternative that fits wins, so longer spellings come first.

/// A name that starts with `_` is a part of other patterns, and is not documented.
pub const LIBRARY: &[(&str, &str)] = &[
    // Text
    ("WORD", r"\w+"),
    ("NOTSPACE", r"\S+"),
    ("SPACE", r"\s*"),
    ("DATA", r".*?"),
    ("GREEDYDATA", r".*"),
    ("_IN_QUOTES", r#"[^"\\]*(?:\\.[^"\\]*)*"#),
    ("QUOTEDSTRING", r#""%{_IN_QUOTES}"|'[^'\\]*(?:\\.[^'\\]*)*'|`[^`\\]*(?:\\.[^`\\]*)*`"#),
    ("USERNAME", r"[0-9A-Za-z._-]+"),
    ("UUID", r"[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}"),
    (
        "LOGLEVEL",
        concat!(
            r"(?i-u)trace|debug|info(?:rmation(?:al)?)?|notice|warn(?:ing)?|err(?:or)?|crit(?:ical)?",
            r"|alert|severe|fatal|emerg(?:ency)?",
        ),
    ),
    // Numbers
    ("INT", r"[+-]?[0-9]+"),
    ("POSINT", r"[1-9][0-9]*"),
    ("BASE10NUM", r"[+-]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)"),
    ("NUMBER", r"%{BASE10NUM}"),
    ("BASE16NUM", r"[+-]?0[xX][[:xdigit:]]+"),
    // Network. Word boundaries keep an address from being cut out of longer numbers.
    ("_OCTET", r"25[0-5]|2[0-4][0-9]|[01]?[0-9]{1,2}"),
    ("_QUAD", r"%{_OCTET}(?:\.%{_OCTET}){3}(?-u:\b)"),
    ("IPV4", r"(?-u:\b)%{_QUAD}"),
    ("_H", r"[[:xdigit:]]{1,4}"),
    (
        // In full, and then with each number of groups before the `::`. A zone may follow.
        "IPV6",
        concat!(
            r"(?:(?:%{_H}:){6}(?:%{_QUAD}|%{_H}:%{_H})",
            r"|::(?:(?:%{_H}:){0,5}%{_QUAD}|%{_H}(?::%{_H}){0,6})?",
            r"|%{_H}::(?:(?:%{_H}:){0,4}%{_QUAD}|%{_H}(?::%{_H}){0,5})?",
            r"|(?:%{_H}:){2}:(?:(?:%{_H}:){0,3}%{_QUAD}|%{_H}(?::%{_H}){0,4})?",
            r"|(?:%{_H}:){3}:(?:(?:%{_H}:){0,2}%{_QUAD}|%{_H}(?::%{_H}){0,3})?",
            r"|(?:%{_H}:){4}:(?:(?:%{_H}:)?%{_QUAD}|%{_H}(?::%{_H}){0,2})?",
            r"|(?:%{_H}:){5}:(?:%{_QUAD}|%{_H}(?::%{_H})?)?",
            r"|(?:%{_H}:){6}:%{_H}?",
            r"|(?:%{_H}:){7}:)",
            r"(?:%[0-9A-Za-z_]+)?",
        ),
    ),
    ("IP", r"%{IPV4}|%{IPV6}"),
    ("HOSTNAME", r"[0-9A-Za-z][0-9A-Za-z-]*(?:\.[0-9A-Za-z][0-9A-Za-z-]*)*\.??"),
    ("IPORHOST", r"%{IP}|%{HOSTNAME}"),
    ("SYSLOGHOST", r"%{IPORHOST}"),
    (
        "MAC",
        concat!(
            r"[[:xdigit:]]{2}(?:(?::[[:xdigit:]]{2}){5}|(?:-[[:xdigit:]]{2}){5})",
            r"|[[:xdigit:]]{4}(?:\.[[:xdigit:]]{4}){2}",
        ),
    ),
    ("URIPROTO", r"[A-Za-z][0-9A-Za-z+.-]*"),
    ("URIHOST", r"(?:\[%{IPV6}\]|%{IPORHOST})(?::%{POSINT})?"),
    ("URIPATH", r"/[0-9A-Za-z/._~%!$&'()*+,;=:@#{}-]*"),
    ("URIPATHPARAM", r"%{URIPATH}(?:\?[0-9A-Za-z/._~%!$&'()*+,;=:@#{}?|\[\]<>-]*)?"),
    // Time
    ("YEAR", r"[0-9]{4}|[0-9]{2}"),
    (
        "MONTH",
        concat!(
            r"(?i-u)jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?",
            r"|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?",
        ),
    ),
    ("MONTHNUM", r"1[0-2]|0?[1-9]"),
    ("MONTHDAY", r"3[01]|[12][0-9]|0?[1-9]"),
    ("HOUR", r"2[0-3]|[01]?[0-9]"),
    ("MINUTE", r"[0-5][0-9]"),
    ("SECOND", r"(?:60|[0-5]?[0-9])(?:[.,][0-9]+)?"),
    ("TIME", r"%{HOUR}:%{MINUTE}(?::%{SECOND})?"),
    (
        "TIMESTAMP_ISO8601",
        concat!(
            r"%{YEAR}-%{MONTHNUM}-%{MONTHDAY}[T ]%{HOUR}:?%{MINUTE}(?::?%{SECOND})?",
            r"(?:Z|[+-]%{HOUR}(?::?%{MINUTE})?)?",
        ),
    ),
    ("HTTPDATE", r"%{MONTHDAY}/%{MONTH}/%{YEAR}:%{TIME} %{INT}"),
    ("SYSLOGTIMESTAMP", r"%{MONTH} +%{MONTHDAY} %{TIME}"),
    // Whole lines
    (
        "SYSLOGLINE",
        concat!(
            r"(?:<(?<log.syslog.priority>[0-9]+)>)?(?<timestamp>%{SYSLOGTIMESTAMP}|%{TIMESTAMP_ISO8601})",
            r" %{SYSLOGHOST:host.hostname}",
            r" (?:(?<process.name>[^ :\[\]]+)(?:\[(?<process.pid>[0-9]+)\])?:(?: |$))?%{GREEDYDATA:message}",
        ),
    ),
    (
        "SYSLOG5424LINE",
        concat!(
            r"<(?<log.syslog.priority>[0-9]+)>(?<system.syslog.version>[0-9]+)",
            r" (?:-|%{TIMESTAMP_ISO8601:timestamp}) (?:-|(?<host.hostname>[^ ]+))",
            r" (?:-|(?<process.name>[^ ]+)) (?:-|(?<process.pid>[^ ]+)) (?:-|(?<event.code>[^ ]+))",
            r#" (?:-|(?<system.syslog.structured_data>(?:\[[^\]"]*(?:"%{_IN_QUOTES}"[^\]"]*)*\])+))"#,
            r"(?: (?:-$|%{GREEDYDATA:message})|$)",
        ),
    ),
    (
        "COMMONAPACHELOG",
        concat!(
            r"(?:%{IPORHOST:source.address}|-) (?:-|(?<apache.access.user.identity>[^ ]+))",
            r" (?:-|(?<user.name>[^ ]+)) \[%{HTTPDATE:timestamp}\]",
            r#" "(?:%{WORD:http.request.method} (?<url.original>[^ ]+)(?: HTTP/%{NUMBER:http.version})?"#,
            r#"|%{_IN_QUOTES})""#,
            r" (?:%{INT:http.response.status_code}|-) (?:%{INT:http.response.body.bytes}|-)",
        ),
    ),
    (
        "COMBINEDAPACHELOG",
        concat!(
            r#"%{COMMONAPACHELOG} "(?:-|%{_IN_QUOTES:http.request.referrer})""#,
            r#" "(?:-|%{_IN_QUOTES:user_agent.original})""#,
        ),
    ),
];
