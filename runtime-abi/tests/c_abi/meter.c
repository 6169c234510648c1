/* A rule in C. It adds up the readings on a subject, and publishes each new total. After a quiet
 * spell it repeats the last reading as it was written. An empty payload calls that off. */
#include "jackfield.h"

enum { TOTAL_WORD = 0, READING_OBJECT = 0, QUIET_TIMER = 0, QUIET_MS = 500 };

#define LITERAL(text) ((jf_bytes){(const uint8_t *)(text), sizeof(text) - 1})

jf_rule meter;

/* For the host to look at. */
size_t meter_saw_version;
int64_t meter_saw_status;

static void publish_under(const jf_runtime *jf, jf_context *cx, jf_bytes suffix, jf_bytes payload) {
    jf_bytes subject = jf->subject(cx);
    subject = jf->concat(cx, subject.data, subject.length, suffix.data, suffix.length);
    jf->publish(cx, subject.data, subject.length, payload.data, payload.length);
}

/* It tests no status along the way: after a failure, the calls that act do nothing. */
static void add_reading(const jf_runtime *jf, jf_context *cx, jf_bytes reading) {
    double total = jf->load_number(cx, TOTAL_WORD) + jf->parse_number(cx, reading.data, reading.length);
    jf->store_number(cx, TOTAL_WORD, total);
    jf->store_text(cx, READING_OBJECT, reading.data, reading.length);
    jf->arm_timer(cx, QUIET_TIMER, jf->steady_ms(cx) + QUIET_MS);
    publish_under(jf, cx, LITERAL(".total"), jf->format_number(cx, total));
}

void meter(const jf_runtime *jf, jf_context *cx) {
    jf_bytes payload = jf->payload(cx);
    if (jf->firing_timer(cx) == QUIET_TIMER) {
        publish_under(jf, cx, LITERAL(".last"), jf->load_text(cx, READING_OBJECT));
    } else if (payload.length == 0) {
        jf->cancel_timer(cx, QUIET_TIMER);
        /* An empty string needs no address. */
        publish_under(jf, cx, LITERAL(".last"), (jf_bytes){NULL, 0});
    } else {
        add_reading(jf, cx, payload);
    }
    meter_saw_version = jf->version;
    meter_saw_status = jf->status(cx);
}
