/* The stable C interface of the jackfield runtime. See docs/c-abi.md.
 *
 * Generated from the table in runtime-abi/src/functions.rs. Do not edit. */
#ifndef JACKFIELD_H
#define JACKFIELD_H

#include <stddef.h>
#include <stdint.h>

/* One run of one rule. Valid only until the rule returns. */
typedef struct jf_context jf_context;

/* Bytes that stay valid until the rule returns. They are not NUL-terminated. */
typedef struct jf_bytes {
    const uint8_t *data;
    size_t length;
} jf_bytes;

#define JF_ABI_VERSION 1

#define JF_OK 0
#define JF_BAD_VALUE 1
#define JF_BAD_SUBJECT 2
#define JF_BAD_SLOT 3
#define JF_LIMIT 4
#define JF_INTERNAL 5

/* A call that fails returns zeros. After it, calls on state, timers and publishing do nothing. */
typedef struct jf_runtime {
    /* The runtime's JF_ABI_VERSION. Later versions only append entries. */
    size_t version;
    /* JF_OK, or the status of the first call that failed in this run. */
    int64_t (*status)(jf_context *context);
    /* The message's subject. */
    jf_bytes (*subject)(jf_context *context);
    /* The message's payload. */
    jf_bytes (*payload)(jf_context *context);
    /* `left`, then `right`. */
    jf_bytes (*concat)(jf_context *context, const uint8_t *left, size_t left_length, const uint8_t *right, size_t right_length);
    /* The finite decimal that `text` spells. Fails with JF_BAD_VALUE on other text. */
    double (*parse_number)(jf_context *context, const uint8_t *text, size_t text_length);
    /* The canonical text of `number`. */
    jf_bytes (*format_number)(jf_context *context, double number);
    /* The number in a word slot, which is zero at first. */
    double (*load_number)(jf_context *context, int64_t slot);
    /* Keeps a number in a word slot. */
    void (*store_number)(jf_context *context, int64_t slot, double number);
    /* A copy of the text in an object slot, which is empty at first. */
    jf_bytes (*load_text)(jf_context *context, int64_t slot);
    /* Keeps a copy of `text` in an object slot. */
    void (*store_text)(jf_context *context, int64_t slot, const uint8_t *text, size_t text_length);
    /* The time in milliseconds, on a clock that never steps. */
    int64_t (*steady_ms)(jf_context *context);
    /* The number of the timer that is firing, or -1 when a message has arrived. */
    int64_t (*firing_timer)(jf_context *context);
    /* Runs the rule again at `deadline_ms`, in place of the timer's earlier deadline. */
    void (*arm_timer)(jf_context *context, int64_t timer, int64_t deadline_ms);
    /* Stops a timer, if it is armed. */
    void (*cancel_timer)(jf_context *context, int64_t timer);
    /* Hands one message to the host. Fails with JF_BAD_SUBJECT on an unpublishable subject. */
    void (*publish)(jf_context *context, const uint8_t *subject, size_t subject_length, const uint8_t *payload, size_t payload_length);
} jf_runtime;

/* A rule: called for each matching message, and for each of its timers that fires. */
typedef void jf_rule(const jf_runtime *runtime, jf_context *context);

#endif
